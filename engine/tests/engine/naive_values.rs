//! The values of the names that the generator uses, in machine integers.

use std::cmp::Ordering;

use rgr_rules::Operator;

/// The result of an overflow, or of a sum of something that is not a number.
pub const FAULT: &str = "<fault>";

/// A number in hundredths, and its number of fractional digits.
type Number = (i128, usize);

fn strip_datatype(name: &str) -> &str {
    name.split('"').nth(1).unwrap_or(name)
}

fn parse_number(name: &str) -> Option<Number> {
    let text = strip_datatype(name);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    Some((format!("{whole}{fraction:0<2}").parse().ok()?, fraction.len()))
}

fn format_number((hundredths, scale): Number) -> String {
    let (sign, whole) = (if hundredths < 0 { "-" } else { "" }, hundredths.abs() / 100);
    match scale {
        0 if whole > 9_000_000_000_000_000_000 => FAULT.into(),
        0 => format!("{sign}{whole}"),
        _ => format!("{sign}{whole}.{}", &format!("{:02}", hundredths.abs() % 100)[..scale]),
    }
}

/// The rank of the name's kind, and its position in that kind.
fn get_sort_key(name: &str) -> (u8, i128, &str) {
    match (parse_number(name), strip_datatype(name)) {
        (Some((hundredths, _)), _) => (0, hundredths, ""),
        (None, text @ ("false" | "true")) => (1, 0, text),
        (None, text) if text.starts_with("20") => (2, 0, text),
        _ => (3, 0, name),
    }
}

pub fn compare_values(left: &str, right: &str) -> Option<Ordering> {
    let (left, right) = (get_sort_key(left), get_sort_key(right));
    (left.0 == right.0).then(|| left.cmp(&right))
}

pub fn compare_totally(left: &str, right: &str) -> Ordering {
    (get_sort_key(left), left).cmp(&(get_sort_key(right), right))
}

/// Only integers are multiplied and divided.
pub fn apply_operator(left: &str, operator: Operator, right: &str) -> Option<String> {
    if left == FAULT || right == FAULT {
        return Some(FAULT.into());
    }
    let ((left, left_scale), (right, right_scale)) = (parse_number(left)?, parse_number(right)?);
    let hundredths = match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right / 100,
        Operator::Divide => left.checked_div(right)? * 100,
        Operator::Remainder => left.checked_rem(right)?,
    };
    Some(format_number((hundredths, left_scale.max(right_scale))))
}

pub fn sum_names(names: &[&String]) -> String {
    let total = names.iter().try_fold((0, 0), |(total, scale), name| {
        parse_number(name).map(|term| (total + term.0, term.1.max(scale)))
    });
    total.map_or(FAULT.into(), format_number)
}
