//! Dates, times and durations.

use std::borrow::Cow;
use std::cmp::Ordering;

use oxsdatatypes::{
    Date, DateTime, DayTimeDuration, Duration, GYear, GYearMonth, Time, TimezoneOffset,
    YearMonthDuration,
};

use super::error::ArithmeticError;
use super::number::Operation;
use crate::literal::{XSD, format_literal};

/// A value of one of the XSD types of time. Each variant is a kind of its own.
#[derive(Clone, Copy, Debug)]
pub enum Temporal {
    /// An `xsd:dateTime`.
    DateTime(DateTime),
    /// An `xsd:date`.
    Date(Date),
    /// An `xsd:time`.
    Time(Time),
    /// An `xsd:gYearMonth`.
    YearMonth(GYearMonth),
    /// An `xsd:gYear`.
    Year(GYear),
    /// An `xsd:duration`, or one of its two subtypes.
    Duration(Duration),
}

/// Inserts `:00` into the time at the byte offset `start` of `text`, if it has no seconds.
fn complete_seconds(text: Cow<'_, str>, start: usize) -> Cow<'_, str> {
    match text.split_at_checked(start + "hh:mm".len()) {
        Some((minutes, rest)) if !rest.starts_with(':') => format!("{minutes}:00{rest}").into(),
        _ => text,
    }
}

impl Temporal {
    /// Parses a date, a time or both in ISO 8601's extended format. A space may replace the `T`,
    /// and the seconds are optional.
    pub(super) fn parse_untyped(text: &str) -> Option<Self> {
        match text.as_bytes() {
            [b'0'..=b'9', _, b':', ..] => {
                Self::parse_typed(&complete_seconds(text.into(), 0), "time")
            }
            [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', ..] => {
                let text = complete_seconds(text.replacen(' ', "T", 1).into(), "YYYY-MM-DDT".len());
                Self::parse_typed(&text, "dateTime")
            }
            [b'0'..=b'9', _, _, _, b'-', _, _, b'-', ..] => Self::parse_typed(text, "date"),
            _ => None,
        }
    }

    /// Parses `text` as the XSD type with the local name `datatype`.
    pub(super) fn parse_typed(text: &str, datatype: &str) -> Option<Self> {
        match datatype {
            "dateTime" | "dateTimeStamp" => text.parse().ok().map(Self::DateTime),
            "date" => text.parse().ok().map(Self::Date),
            "time" => text.parse().ok().map(Self::Time),
            "gYearMonth" => text.parse().ok().map(Self::YearMonth),
            "gYear" => text.parse().ok().map(Self::Year),
            "duration" | "dayTimeDuration" | "yearMonthDuration" => {
                text.parse().ok().map(Self::Duration)
            }
            _ => None,
        }
    }

    /// XSD's partial order. Returns `None` across kinds, and where the result would depend on a
    /// missing time zone or on the length of a month.
    pub(super) fn compare_to(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::DateTime(left), Self::DateTime(right)) => left.partial_cmp(&right),
            (Self::Date(left), Self::Date(right)) => left.partial_cmp(&right),
            (Self::Time(left), Self::Time(right)) => left.partial_cmp(&right),
            (Self::YearMonth(left), Self::YearMonth(right)) => left.partial_cmp(&right),
            (Self::Year(left), Self::Year(right)) => left.partial_cmp(&right),
            (Self::Duration(left), Self::Duration(right)) => left.partial_cmp(&right),
            _ => None,
        }
    }

    /// A total order that extends [`compare_to`](Self::compare_to): a missing time zone is UTC, and
    /// a duration starts at a fixed instant.
    pub(super) fn compare_totally(self, other: Self) -> Ordering {
        let ((left_rank, left), (right_rank, right)) = (self.get_sort_key(), other.get_sort_key());
        let by_value = left.zip(right).and_then(|(left, right)| left.compare_to(right));
        let by_kind = (left_rank, left.is_some()).cmp(&(right_rank, right.is_some()));
        by_kind.then(by_value.unwrap_or(Ordering::Equal))
    }

    /// Returns the rank of the kind, and a value with a time zone unless that overflows.
    fn get_sort_key(self) -> (u8, Option<Self>) {
        let utc = Some(TimezoneOffset::UTC);
        match self {
            Self::DateTime(value) => (0, value.adjust(utc).map(Self::DateTime)),
            Self::Date(value) => {
                let zoned = value.timezone().map(|_| value).or_else(|| value.adjust(utc));
                (1, zoned.map(Self::Date))
            }
            Self::Time(value) => {
                let zoned = value.timezone().map(|_| value).or_else(|| value.adjust(utc));
                (2, zoned.map(Self::Time))
            }
            Self::YearMonth(value) => (3, value.adjust(utc).map(Self::YearMonth)),
            Self::Year(value) => (4, value.adjust(utc).map(Self::Year)),
            Self::Duration(value) => {
                // One of the four instants by which XSD defines the order of durations.
                let start = "1969-09-01T00:00:00Z".parse::<DateTime>().ok();
                (5, start.and_then(|start| start.checked_add_duration(value)).map(Self::DateTime))
            }
        }
    }

    /// Adds or subtracts a duration, or subtracts two points in time of one kind.
    pub(super) fn apply_operation(
        self,
        operation: Operation,
        other: Self,
    ) -> Result<Self, ArithmeticError> {
        use Operation::{Add, Subtract};
        let to_duration = |difference: DayTimeDuration| Self::Duration(difference.into());
        let result = match (self, operation, other) {
            (Self::Duration(left), Add, Self::Duration(right)) => {
                left.checked_add(right).map(Self::Duration)
            }
            (Self::Duration(_), Add, _) => return other.apply_operation(Add, self),
            (_, Subtract, Self::Duration(right)) => {
                let negated = right.checked_neg().ok_or(ArithmeticError::RangeOverflow)?;
                return self.apply_operation(Add, Self::Duration(negated));
            }
            (Self::DateTime(left), Add, Self::Duration(right)) => {
                left.checked_add_duration(right).map(Self::DateTime)
            }
            (Self::Date(left), Add, Self::Duration(right)) => {
                left.checked_add_duration(right).map(Self::Date)
            }
            (Self::Time(left), Add, Self::Duration(right)) => {
                left.checked_add_duration(right).map(Self::Time)
            }
            (Self::DateTime(left), Subtract, Self::DateTime(right)) => {
                left.checked_sub(right).map(to_duration)
            }
            (Self::Date(left), Subtract, Self::Date(right)) => {
                left.checked_sub(right).map(to_duration)
            }
            (Self::Time(left), Subtract, Self::Time(right)) => {
                left.checked_sub(right).map(to_duration)
            }
            _ => return Err(ArithmeticError::InvalidOperand),
        };
        result.ok_or(ArithmeticError::RangeOverflow)
    }

    /// Returns the name of the typed literal in canonical form.
    pub(super) fn to_name(self) -> String {
        let (text, datatype) = match self {
            Self::DateTime(value) => (value.to_string(), "dateTime"),
            Self::Date(value) => (value.to_string(), "date"),
            Self::Time(value) => (value.to_string(), "time"),
            Self::YearMonth(value) => (value.to_string(), "gYearMonth"),
            Self::Year(value) => (value.to_string(), "gYear"),
            Self::Duration(value) if DayTimeDuration::try_from(value).is_ok() => {
                (value.to_string(), "dayTimeDuration")
            }
            Self::Duration(value) if YearMonthDuration::try_from(value).is_ok() => {
                (value.to_string(), "yearMonthDuration")
            }
            Self::Duration(value) => (value.to_string(), "duration"),
        };
        format_literal(&text, &[XSD, datatype].concat())
    }
}
