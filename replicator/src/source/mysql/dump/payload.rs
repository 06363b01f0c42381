//! A MySQL transaction that was compressed into one event. It is decompressed as it arrives, so memory holds one of
//! its events at a time, however large the transaction is.

use mysql_async::binlog::events::BinlogEventHeader;
use zstd::stream::raw::{Decoder, Operation};

use super::wire::Wire;
use crate::model::{Error, Result};
use crate::source::mysql::binlog::{Malformed, Reader, little_endian};
use crate::source::mysql::envelope::{CHECKSUM_BYTES, WRONG_CHECKSUM, reject_event};

const CHUNK_BYTES: usize = 128 << 10;
const CUT_SHORT: Malformed = Malformed("its compressed data ends too soon");

pub struct Payload {
    header: BinlogEventHeader,
    /// None for a payload that is stored uncompressed.
    decoder: Option<Decoder<'static>>,
    /// None if the binlog has no checksums.
    checksum: Option<crc32fast::Hasher>,
    /// The bytes still on the wire, without the checksum.
    unread_bytes: usize,
    input: Vec<u8>,
    input_offset: usize,
    output: Vec<u8>,
    output_offset: usize,
    /// All of the payload is decompressed, and its checksum is right.
    is_verified: bool,
}

impl Payload {
    /// `header_bytes` is `header` as it came from `wire`, which is at the start of the event's body.
    pub async fn start(
        wire: &mut Wire,
        header: BinlogEventHeader,
        header_bytes: &[u8],
        has_checksum: bool,
    ) -> Result<Self> {
        let overhead_bytes = BinlogEventHeader::LEN + if has_checksum { CHECKSUM_BYTES } else { 0 };
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(header_bytes);
        let mut payload = Self {
            header,
            decoder: None,
            checksum: has_checksum.then_some(checksum),
            unread_bytes: (header.event_size() as usize).saturating_sub(overhead_bytes),
            input: Vec::new(),
            input_offset: 0,
            output: Vec::new(),
            output_offset: 0,
            is_verified: false,
        };
        payload.read_input(wire).await?;
        let mut fields = Reader(&payload.input);
        let is_compressed = parse_fields(&mut fields).map_err(|why| payload.reject(why))?;
        payload.input_offset = payload.input.len() - fields.0.len();
        if is_compressed {
            payload.decoder = Some(Decoder::new().map_err(|error| reject_event(&header, &error))?);
        }
        Ok(payload)
    }

    pub fn is_exhausted(&self) -> bool {
        self.is_verified && self.output_offset == self.output.len()
    }

    /// The next event, with its header.
    pub async fn read_event(&mut self, wire: &mut Wire) -> Result<&[u8]> {
        loop {
            if let Some(length) = self.get_ready_length() {
                let start = self.output_offset;
                self.output_offset += length;
                return Ok(&self.output[start..self.output_offset]);
            }
            if self.is_verified {
                return Err(self.reject(CUT_SHORT));
            }
            self.advance(wire).await?;
        }
    }

    /// The last event commits the transaction, so it is not ready before the checksum is verified.
    fn get_ready_length(&self) -> Option<usize> {
        const EVENT_SIZE_FIELD: std::ops::Range<usize> = 9..13;
        let pending = &self.output[self.output_offset..];
        let length = (little_endian(pending.get(EVENT_SIZE_FIELD)?) as usize).max(BinlogEventHeader::LEN);
        let is_ready = pending.len() > length || (pending.len() == length && self.is_verified);
        is_ready.then_some(length)
    }

    async fn advance(&mut self, wire: &mut Wire) -> Result<()> {
        self.output.drain(..self.output_offset);
        self.output_offset = 0;
        let produced_bytes = self.decompress_chunk()?;
        let needs_input = produced_bytes == 0 && self.input_offset == self.input.len();
        match (needs_input, self.unread_bytes) {
            (false, _) => Ok(()),
            (true, 0) => self.verify_checksum(wire).await,
            (true, _) => self.read_input(wire).await,
        }
    }

    /// Returns the number of bytes that it added to `output`.
    fn decompress_chunk(&mut self) -> Result<usize> {
        let input = &self.input[self.input_offset..];
        let Some(decoder) = &mut self.decoder else {
            self.output.extend_from_slice(input);
            self.input_offset = self.input.len();
            return Ok(input.len());
        };
        let start = self.output.len();
        self.output.reserve(CHUNK_BYTES);
        let mut input = zstd::stream::raw::InBuffer::around(input);
        let mut output = zstd::stream::raw::OutBuffer::around_pos(&mut self.output, start);
        decoder
            .run(&mut input, &mut output)
            .map_err(|error| reject_event(&self.header, &error))?;
        self.input_offset += input.pos();
        Ok(output.pos() - start)
    }

    async fn read_input(&mut self, wire: &mut Wire) -> Result<()> {
        let length = self.unread_bytes.min(CHUNK_BYTES);
        self.input.clear();
        self.input_offset = 0;
        wire.read_up_to(length, &mut self.input).await?;
        if self.input.len() < length {
            return Err(self.reject(CUT_SHORT));
        }
        self.unread_bytes -= length;
        if let Some(checksum) = &mut self.checksum {
            checksum.update(&self.input);
        }
        Ok(())
    }

    async fn verify_checksum(&mut self, wire: &mut Wire) -> Result<()> {
        let mut trailer = Vec::new();
        wire.read_rest(&mut trailer).await?;
        if self
            .checksum
            .take()
            .is_some_and(|checksum| trailer != checksum.finalize().to_le_bytes())
        {
            return Err(self.reject(WRONG_CHECKSUM));
        }
        self.is_verified = true;
        Ok(())
    }

    fn reject(&self, why: Malformed) -> Error {
        reject_event(&self.header, &why)
    }
}

/// Consumes the type-length-value fields that precede the data, and returns whether the data is compressed.
fn parse_fields(fields: &mut Reader) -> Result<bool, Malformed> {
    const END_FIELD: usize = 0;
    const ALGORITHM_FIELD: usize = 2;
    const ZSTD: usize = 0;
    const UNCOMPRESSED: usize = 255;
    let mut algorithm = UNCOMPRESSED;
    loop {
        let field = fields.packed()?;
        if field == END_FIELD {
            break;
        }
        let length = fields.packed()?;
        let value = fields.take(length)?;
        if field == ALGORITHM_FIELD {
            algorithm = Reader(value).packed()?;
        }
    }
    match algorithm {
        ZSTD => Ok(true),
        UNCOMPRESSED => Ok(false),
        _ => Err(Malformed("it is compressed by an unknown method")),
    }
}
