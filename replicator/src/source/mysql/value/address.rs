//! MariaDB's UUID, INET4 and INET6, as its SELECT prints them. The log drops their trailing zero bytes.

use std::io::Write;
use std::net::Ipv4Addr;

use uuid::Uuid;

fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

pub fn uuid(out: &mut Vec<u8>, bytes: &[u8]) {
    let uuid = Uuid::from_bytes(padded(bytes));
    out.extend_from_slice(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes());
}

pub fn inet4(out: &mut Vec<u8>, bytes: &[u8]) {
    write!(out, "{}", Ipv4Addr::from(padded::<4>(bytes))).expect("a vector takes any write");
}

/// Unlike the standard library, MariaDB shortens even a single zero group, and writes `::1.2.3.4`.
pub fn inet6(out: &mut Vec<u8>, bytes: &[u8]) {
    let bytes = padded::<16>(bytes);
    let groups: [u16; 8] = std::array::from_fn(|index| u16::from_be_bytes([bytes[2 * index], bytes[2 * index + 1]]));
    let zeros_from = |start: usize| groups[start..].iter().take_while(|group| **group == 0).count();
    let start = (0..8).rev().max_by_key(|start| zeros_from(*start)).unwrap_or(0);
    match (start, zeros_from(start)) {
        (_, 0) => write_groups(out, &groups),
        (0, zeros) if zeros == 6 || (zeros == 5 && groups[5] == 0xFFFF) => {
            out.extend_from_slice(if zeros == 6 { b"::" } else { b"::ffff:" });
            inet4(out, &bytes[12..]);
        }
        (_, zeros) => {
            write_groups(out, &groups[..start]);
            out.extend_from_slice(b"::");
            write_groups(out, &groups[start + zeros..]);
        }
    }
}

fn write_groups(out: &mut Vec<u8>, groups: &[u16]) {
    for (index, group) in groups.iter().enumerate() {
        write!(out, "{}{group:x}", if index > 0 { ":" } else { "" }).expect("a vector takes any write");
    }
}
