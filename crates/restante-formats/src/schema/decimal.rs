//! Exact decimal numbers, which no float may touch on their way.

use std::fmt;

use num_bigint::{BigInt, Sign};

use crate::schema::flaw::{Flaw, Result};

/// Of digits, and of a scale. Printing a number takes time by the square of its length.
pub(crate) const MAX_DIGITS: u32 = 1000;
const MAX_BYTES: usize = 416;

pub(crate) struct Decimal {
    pub(crate) unscaled: BigInt,
    pub(crate) scale: i32,
}

impl Decimal {
    /// From two's complement, the highest byte first.
    pub(crate) fn of_bytes(bytes: &[u8], scale: i32) -> Option<Self> {
        (bytes.len() <= MAX_BYTES && scale.unsigned_abs() <= MAX_DIGITS)
            .then(|| Self { unscaled: BigInt::from_signed_bytes_be(bytes), scale })
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if digits.len() > 3 * MAX_DIGITS as usize
            || !is_digits(whole.strip_prefix('-').unwrap_or(whole))
            || !is_digits(fraction)
        {
            return None;
        }
        let scale = i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
        let unscaled = [whole, fraction].concat().parse().ok()?;
        (scale.unsigned_abs() <= MAX_DIGITS).then_some(Self { unscaled, scale })
    }

    /// The digits with so many after the point, unless that would round.
    pub(crate) fn at_scale(&self, scale: i32) -> Option<BigInt> {
        let factor = BigInt::from(10).pow(scale.abs_diff(self.scale));
        if scale >= self.scale {
            return Some(&self.unscaled * factor);
        }
        ((&self.unscaled % &factor).sign() == Sign::NoSign).then(|| &self.unscaled / factor)
    }

    /// As two's complement, in `size` bytes if that is given.
    pub(crate) fn to_bytes(&self, precision: u32, scale: i32, size: Option<usize>) -> Result<Vec<u8>> {
        let too_fine = || Flaw::new(format!("has more than {scale} digits after the point"));
        let unscaled = self.at_scale(scale).ok_or_else(too_fine)?;
        let bytes = unscaled.to_signed_bytes_be();
        let padding = size.unwrap_or(bytes.len()).checked_sub(bytes.len());
        let Some(padding) = padding.filter(|_| digits(&unscaled) <= precision as usize) else {
            return Err(Flaw::new(format!("has more than {precision} digits")));
        };
        Ok([vec![if unscaled.sign() == Sign::Minus { 0xff } else { 0 }; padding], bytes].concat())
    }
}

pub(crate) fn digits(number: &BigInt) -> usize {
    number.magnitude().to_string().len()
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.unscaled.sign() == Sign::Minus { "-" } else { "" };
        let digits = self.unscaled.magnitude().to_string();
        match usize::try_from(self.scale) {
            Ok(0) => write!(f, "{sign}{digits}"),
            Ok(scale) => {
                let digits = format!("{digits:0>width$}", width = scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                write!(f, "{sign}{whole}.{fraction}")
            }
            Err(_) => write!(f, "{sign}{digits}e{}", self.scale.unsigned_abs()),
        }
    }
}
