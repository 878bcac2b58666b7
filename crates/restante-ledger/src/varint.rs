//! Numbers in seven bits to a byte.

pub(crate) fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

pub(crate) fn take(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

/// Each as its difference from the one before, with the sign in the lowest bit.
pub(crate) fn pack(numbers: &[i64]) -> Vec<u8> {
    let (mut bytes, mut before) = (Vec::new(), 0);
    for number in numbers {
        let difference = number.wrapping_sub(std::mem::replace(&mut before, *number));
        put(&mut bytes, (difference << 1 ^ difference >> 63).cast_unsigned());
    }
    bytes
}

pub(crate) fn unpack(mut bytes: &[u8]) -> Vec<i64> {
    let mut number = 0_i64;
    let next = || {
        let difference = take(&mut bytes)?;
        number = number.wrapping_add((difference >> 1).cast_signed() ^ -(difference & 1).cast_signed());
        Some(number)
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn numbers_come_back() {
    let numbers = [0, 1, 127, 128, 5, -1, i64::MAX, i64::MIN, 1 << 40];
    assert_eq!(unpack(&pack(&numbers)), numbers);
}
