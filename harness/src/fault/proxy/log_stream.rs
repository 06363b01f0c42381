//! Just enough of the sources' wire protocols to see where a row change ends in a replication stream.
//! Its transaction's commit is a later message, so at that point the pipeline is mid-transaction.

use crate::database::Protocol;

/// Bytes of a message's body that tell what it is.
const PEEK: usize = 26;

/// Whether a connection's chunk, counted from 0, is the server's side of a TLS handshake. Both protocols answer in the
/// clear once before it.
pub(super) fn begins_tls(index: usize, chunk: &[u8]) -> bool {
    index <= 1 && matches!(chunk, [0x16, 0x03, 0x01..=0x04, _, _, 0x02, ..])
}

/// Follows the messages that a source sends on one connection. An encrypted connection shows no rows.
pub(super) struct Scanner {
    protocol: Protocol,
    /// The start of the current message, until there is enough to tell what it is.
    start: Vec<u8>,
    /// Bytes of the current message yet to come, once it is known.
    remaining: usize,
    in_row_change: bool,
    at_first_byte: bool,
    replicating: bool,
}

impl Scanner {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            start: Vec::new(),
            remaining: 0,
            in_row_change: false,
            at_first_byte: true,
            replicating: false,
        }
    }

    /// Takes the next bytes of the stream, and returns the offset in them at which the first row change ends.
    pub fn scan(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut offset = self.skip_tls_refusal(chunk);
        let mut first = None;
        while offset < chunk.len() {
            offset += self.consume(&chunk[offset..]);
            if self.remaining == 0 && std::mem::take(&mut self.in_row_change) {
                first.get_or_insert(offset);
            }
        }
        first
    }

    /// PostgreSQL declines TLS with one byte outside any message.
    fn skip_tls_refusal(&mut self, chunk: &[u8]) -> usize {
        self.at_first_byte &= self.protocol == Protocol::Postgres;
        let skip = self.at_first_byte && chunk.first() == Some(&b'N');
        self.at_first_byte &= chunk.is_empty();
        usize::from(skip)
    }

    fn consume(&mut self, bytes: &[u8]) -> usize {
        if self.remaining > 0 {
            let skipped = self.remaining.min(bytes.len());
            self.remaining -= skipped;
            return skipped;
        }
        let taken = (self.wanted() - self.start.len()).min(bytes.len());
        self.start.extend_from_slice(&bytes[..taken]);
        if self.start.len() == self.wanted()
            && let Some(length) = self.body_length()
        {
            self.in_row_change = self.is_row_change(length);
            self.remaining = length.saturating_sub(PEEK);
            self.start.clear();
        }
        taken
    }

    fn wanted(&self) -> usize {
        self.header_length() + self.body_length().map_or(0, |length| length.min(PEEK))
    }

    fn header_length(&self) -> usize {
        match self.protocol {
            Protocol::Mysql => 4,
            Protocol::Postgres => 5,
        }
    }

    fn body_length(&self) -> Option<usize> {
        let length = match (self.protocol, self.start.as_slice()) {
            (Protocol::Mysql, &[a, b, c, _, ..]) => u32::from_le_bytes([a, b, c, 0]),
            (Protocol::Postgres, &[_, a, b, c, d, ..]) => u32::from_be_bytes([a, b, c, d]).saturating_sub(4),
            _ => return None,
        };
        Some(length as usize)
    }

    fn is_row_change(&mut self, length: usize) -> bool {
        let body = &self.start[self.header_length()..];
        match self.protocol {
            // An OK byte, then a row event whose own size field agrees with the packet's.
            Protocol::Mysql => matches!(
                *body,
                [0, _, _, _, _, 23..=25 | 30..=32 | 39 | 166..=171, _, _, _, _, a, b, c, d, ..]
                    if u32::from_le_bytes([a, b, c, d]) as usize + 1 == length
            ),
            // After CopyBothResponse: XLogData that holds an insert, an update or a delete.
            Protocol::Postgres => {
                self.replicating |= self.start[0] == b'W';
                self.replicating
                    && self.start[0] == b'd'
                    && body.len() == PEEK
                    && matches!(body, [b'w', .., b'I' | b'U' | b'D'])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binlog_event(kind: u8, size: u8) -> Vec<u8> {
        let mut packet = vec![size + 1, 0, 0, 7, 0, 9, 9, 9, 9, kind, 1, 0, 0, 0, size, 0, 0, 0];
        packet.resize(5 + usize::from(size), 0);
        packet
    }

    fn postgres_message(tag: u8, body: &[u8]) -> Vec<u8> {
        [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
    }

    fn pgoutput(kind: u8) -> Vec<u8> {
        postgres_message(b'd', &[&b"w"[..], &[0; 24], &[kind], b"payload"].concat())
    }

    /// Where the first row change ends when the stream arrives in pieces of `size` bytes.
    fn first_row_end(protocol: Protocol, stream: &[u8], size: usize) -> Option<usize> {
        let mut scanner = Scanner::new(protocol);
        stream
            .chunks(size)
            .enumerate()
            .find_map(|(index, chunk)| Some(index * size + scanner.scan(chunk)?))
    }

    #[test]
    fn a_binlog_row_event_is_found_however_the_stream_is_split() {
        let through_row = [
            vec![0, 0, 0, 1],
            binlog_event(162, 38),
            binlog_event(19, 50),
            binlog_event(23, 90),
        ]
        .concat();
        let stream = [through_row.clone(), binlog_event(16, 31)].concat();

        for size in 1..=stream.len() {
            assert_eq!(
                first_row_end(Protocol::Mysql, &stream, size),
                Some(through_row.len()),
                "pieces of {size}"
            );
        }
    }

    #[test]
    fn a_pgoutput_row_is_found_however_the_stream_is_split() {
        let through_row = [
            vec![b'N'],
            postgres_message(b'W', &[0; 3]),
            pgoutput(b'B'),
            pgoutput(b'U'),
        ]
        .concat();
        let stream = [through_row.clone(), pgoutput(b'C')].concat();

        for size in 1..=stream.len() {
            assert_eq!(
                first_row_end(Protocol::Postgres, &stream, size),
                Some(through_row.len()),
                "pieces of {size}"
            );
        }
    }

    #[test]
    fn a_server_hello_means_tls_only_at_the_start() {
        let hello = [0x16, 0x03, 0x03, 0x00, 0x7a, 0x02, 0x00];

        assert!(begins_tls(1, &hello));
        assert!(!begins_tls(9, &hello) && !begins_tls(1, &binlog_event(23, 40)));
    }

    #[test]
    fn copied_rows_that_look_like_pgoutput_are_not_row_changes() {
        let stream = [postgres_message(b'H', &[0; 3]), pgoutput(b'I')].concat();

        assert_eq!(first_row_end(Protocol::Postgres, &stream, stream.len()), None);
    }
}
