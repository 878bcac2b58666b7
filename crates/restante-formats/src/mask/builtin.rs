use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Builtin {
    Email,
    Phone,
    Card,
    Bearer,
}

impl Builtin {
    /// Word boundaries are ASCII, since Chinese text has no space around a number.
    pub(super) fn pattern(self) -> &'static str {
        match self {
            Self::Email => r"[\w.%+'-]{1,64}@[\w-]+(\.[\w-]+)*\.\p{L}[\p{L}\p{M}]+",
            // International, North American, and Chinese mobile numbers.
            Self::Phone => {
                r"(?-u)\+[1-9]([ .()-]{0,2}\d){7,14}\b|(\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b|\b1[3-9]\d[ -]?\d{4}[ -]?\d{4}\b"
            }
            // No issuer's numbers begin with 1, as times in milliseconds do.
            Self::Card => r"(?-u)\b[2-6](\d{12,18}|\d{3}([ -]\d{4}){3}|\d{3}[ -]\d{6}[ -]\d{4,5})\b",
            Self::Bearer => r"(?-u)(?i:\bbearer) +[\w.~+/=-]+|\beyJ[\w-]+\.[\w-]+\.[\w-]*",
        }
    }

    /// Whether what the pattern found really is one.
    pub(super) fn confirms(self, found: &[u8]) -> bool {
        self != Self::Card || has_luhn_check_digit(found)
    }
}

fn has_luhn_check_digit(number: &[u8]) -> bool {
    let digits = number.iter().rev().filter(|byte| byte.is_ascii_digit()).map(|byte| u32::from(byte - b'0'));
    let weighed = digits.zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    weighed.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}
