//! Decimal numerals of any length, compared without allocation.

use std::cmp::Ordering;

/// A valid lexical form of `xsd:decimal`, such as `-7`, `2.50`, `.5` or `5.`.
#[derive(Clone, Copy, Debug)]
pub struct DecimalText<'a> {
    pub is_negative: bool,
    /// The digits before the point, without leading zeros.
    pub whole: &'a str,
    /// The digits after the point, if there is a point.
    pub fraction: Option<&'a str>,
}

impl<'a> DecimalText<'a> {
    pub fn parse_numeral(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let count_digits = |part: &str| part.bytes().take_while(u8::is_ascii_digit).count();
        let (whole, rest) = unsigned.split_at(count_digits(unsigned));
        let fraction = if rest.is_empty() { None } else { Some(rest.strip_prefix('.')?) };
        let digits = fraction.unwrap_or_default();
        let is_valid = count_digits(digits) == digits.len() && whole.len() + digits.len() > 0;
        let (is_negative, whole) = (text.starts_with('-'), whole.trim_start_matches('0'));
        is_valid.then_some(Self { is_negative, whole, fraction })
    }

    /// Returns a key whose order is that of the absolute values.
    fn get_magnitude(self) -> (usize, &'a str, &'a str) {
        (self.whole.len(), self.whole, self.fraction.unwrap_or_default().trim_end_matches('0'))
    }

    pub fn compare_to(self, other: Self) -> Ordering {
        let (left, right) = (self.get_magnitude(), other.get_magnitude());
        let is_negative = |number: Self, magnitude| number.is_negative && magnitude != (0, "", "");
        match (is_negative(self, left), is_negative(other, right)) {
            (false, false) => left.cmp(&right),
            (true, true) => right.cmp(&left),
            (true, false) => Ordering::Less,
            (false, true) => Ordering::Greater,
        }
    }
}
