//! The value of a name, and the two orders of names.

use std::cmp::Ordering;

use oxsdatatypes::Boolean;

use super::decimal_text::DecimalText;
use super::error::ArithmeticError;
use super::number::{Number, Operation};
use super::temporal::Temporal;
use crate::literal::{XSD, format_literal};

/// What a name denotes in comparisons and arithmetic.
#[derive(Clone, Debug)]
pub enum TermValue<'a> {
    /// A number of any numeric type.
    Number(Number<'a>),
    /// A boolean.
    Boolean(bool),
    /// A date, a time or a duration.
    Temporal(Temporal),
    /// A name without a value, such as an entity, a string or an invalid typed literal.
    Name(&'a str),
}

impl<'a> TermValue<'a> {
    /// Returns the value of `name`, which may be a typed literal or have no datatype.
    pub fn from_name(name: &'a str) -> Self {
        let value = match name.as_bytes().first() {
            Some(b'"') => Self::parse_typed(name),
            Some(b't' | b'T') if name.eq_ignore_ascii_case("true") => Some(Self::Boolean(true)),
            Some(b'f' | b'F') if name.eq_ignore_ascii_case("false") => Some(Self::Boolean(false)),
            Some(b'0'..=b'9' | b'+' | b'-' | b'.' | b'i' | b'I') => Number::parse_untyped(name)
                .map(Self::Number)
                .or_else(|| Temporal::parse_untyped(name).map(Self::Temporal)),
            _ => None,
        };
        value.unwrap_or(Self::Name(name))
    }

    /// Parses `"text"^^<IRI>`, or `"text"^^xsd:type` as tables spell it.
    fn parse_typed(name: &'a str) -> Option<Self> {
        let (text, suffix) = name[1..].split_once('"')?;
        let datatype = match suffix.strip_prefix("^^<") {
            Some(iri) => iri.strip_prefix(XSD)?.strip_suffix('>')?,
            None => suffix.strip_prefix("^^xsd:")?,
        };
        let text = text.trim_matches(' ');
        if datatype == "boolean" {
            return text.parse::<Boolean>().ok().map(|boolean| Self::Boolean(boolean.into()));
        }
        let number = Number::parse_typed(text, datatype).map(Self::Number);
        number.or_else(|| Temporal::parse_typed(text, datatype).map(Self::Temporal))
    }

    /// Whether this is a number, a boolean, a date, a time or a duration.
    pub fn has_value(&self) -> bool {
        !matches!(self, Self::Name(_))
    }

    /// [Compares](Self::compare_to) the values of two names.
    pub fn compare_names(left: &str, right: &str) -> Option<Ordering> {
        match DecimalText::parse_numeral(left).zip(DecimalText::parse_numeral(right)) {
            Some((left, right)) => Some(left.compare_to(right)),
            None => TermValue::from_name(left).compare_to(&TermValue::from_name(right)),
        }
    }

    /// The order of `@<`, in which no two names are equal: by kind, by value, and then by bytes.
    pub fn compare_names_totally(left: &str, right: &str) -> Ordering {
        let by_value = TermValue::from_name(left).compare_totally(&TermValue::from_name(right));
        by_value.then_with(|| left.cmp(right))
    }

    /// The order of `<`: by value within one kind, and `None` across kinds. Names without a value
    /// are one kind, in byte order.
    pub fn compare_to(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.compare_to(right),
            (Self::Boolean(left), Self::Boolean(right)) => Some(left.cmp(right)),
            (Self::Temporal(left), Self::Temporal(right)) => left.compare_to(*right),
            (Self::Name(left), Self::Name(right)) => Some(left.cmp(right)),
            _ => None,
        }
    }

    /// A total preorder: by kind, and then by value. Names of equal values compare equal.
    fn compare_totally(&self, other: &Self) -> Ordering {
        let get_rank = |value: &Self| match value {
            Self::Number(_) => 0,
            Self::Boolean(_) => 1,
            Self::Temporal(_) => 2,
            Self::Name(_) => 3,
        };
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.compare_totally(right),
            (Self::Temporal(left), Self::Temporal(right)) => left.compare_totally(*right),
            _ => self.compare_to(other).unwrap_or_else(|| get_rank(self).cmp(&get_rank(other))),
        }
    }

    /// Computes `self operation other`. An integer result may exceed
    /// [`MAX_INTEGER`](crate::MAX_INTEGER), which [`Number::check_range`] tests.
    pub fn apply_operation(
        &self,
        operation: Operation,
        other: &Self,
    ) -> Result<TermValue<'static>, ArithmeticError> {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => {
                left.apply_operation(operation, right).map(TermValue::Number)
            }
            (Self::Temporal(left), Self::Temporal(right)) => {
                left.apply_operation(operation, *right).map(TermValue::Temporal)
            }
            _ => Err(ArithmeticError::InvalidOperand),
        }
    }

    /// Returns the name of the RDF literal of the value of `name`, if that has a value and no
    /// datatype. RDF output would otherwise write `true` or `1e3` as a string.
    pub fn add_datatype(name: &str) -> Option<String> {
        match TermValue::from_name(name) {
            _ if name.starts_with('"') => None,
            TermValue::Number(number) => Some(number.to_literal()),
            value => value.has_value().then(|| value.to_name()),
        }
    }

    /// Returns the name of a computed value.
    pub fn to_name(&self) -> String {
        match self {
            Self::Number(number) => number.to_name(),
            Self::Boolean(boolean) => {
                format_literal(&boolean.to_string(), &[XSD, "boolean"].concat())
            }
            Self::Temporal(temporal) => temporal.to_name(),
            Self::Name(name) => (*name).into(),
        }
    }
}
