//! Splitting lines into fields.

use std::borrow::Cow;

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::blocks::{Block, Line};
use crate::error::ReadErrorKind;

/// Whether `line` is `#` alone, or starts with `#` and white space or with `##`.
#[inline]
pub(crate) fn is_comment(line: &str) -> bool {
    matches!(line.as_bytes(), [b'#'] | [b'#', b' ' | b'\t' | b'#', ..])
}

/// The syntax of a table's fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dialect {
    /// A space means any run of white space.
    pub separator: u8,
    /// Whether double quotes delimit a field, instead of being part of it.
    pub has_quotes: bool,
}

impl Dialect {
    /// Returns the dialect in which most of `sample` has at least `width` fields, or else two.
    pub fn from_sample(sample: &[Line], width: usize) -> Result<Self, ReadErrorKind> {
        let lines = sample.iter().map(|line| line.text).filter(|line| !is_comment(line));
        let lines: Vec<_> = lines.take(Self::SAMPLE_LINES).collect();
        let fits_most =
            |dialect: Self, width| 2 * dialect.count_fitting_lines(&lines, width) > lines.len();
        let wide = Self::from_lines(&lines, width);
        // The names in two columns may contain spaces, and between tabs any other separator.
        let is_better = |narrow: &Self| match (narrow.separator, &wide) {
            (b'\t', _) if narrow.count_fitting_lines(&lines, width) == 0 => true,
            (b' ', Ok(wide)) => wide.count_fitting_lines(&lines, width) == 0,
            (_, Ok(wide)) => wide.separator == b' ' || !fits_most(*wide, width),
            (_, Err(_)) => false,
        };
        let narrow = Self::from_lines(&lines, 2).ok().filter(|&narrow| fits_most(narrow, 2));
        narrow.filter(is_better).map_or(wide, Ok)
    }

    fn count_fitting_lines(self, lines: &[&str], width: usize) -> usize {
        let (mut splitter, mut fields) = (Splitter::new(self), Vec::new());
        let mut fits =
            |line| splitter.split_line(line, &mut fields).is_ok() && fields.len() >= width;
        lines.iter().filter(|line| fits(line)).count()
    }

    fn from_lines(lines: &[&str], width: usize) -> Result<Self, ReadErrorKind> {
        let is_quoted = |it: &str| it.len() > 1 && it.starts_with('"') && it.ends_with('"');
        let mut tabbed = lines.iter().filter(|line| line.contains('\t'));
        // CSV doubles a quote, whereas an RDF literal escapes it with a backslash.
        let has_doubled_quote =
            |it: &str| is_quoted(it) && it[1..it.len() - 1].contains("\"\"") && !it.contains('\\');
        let has_csv_escapes = tabbed.clone().any(|line| line.split('\t').any(has_doubled_quote));
        // Writers that quote all text leave numbers unquoted.
        let all_quoted = tabbed.all(|line| {
            let mut fields = line.trim_ascii().split('\t').take(width);
            fields.clone().any(is_quoted)
                && fields.all(|it| is_quoted(it) || it.parse::<f64>().is_ok())
        });
        let dialects = [b'\t', b',', b';', b'|', b' '].map(|separator| Self {
            separator,
            has_quotes: separator != b'\t' || all_quoted || has_csv_escapes,
        });
        let counts @ [tabs, commas, semicolons, bars, spaces] =
            dialects.map(|dialect| dialect.count_fitting_lines(lines, width));
        // Names may contain spaces and punctuation, so those are separators of last resort.
        let best = tabs.max(commas).max(semicolons).max(bars);
        if 2 * tabs >= best && tabs > 0 {
            Ok(dialects[0])
        } else if 2 * best < spaces && !lines.iter().all(|line| line.contains('\t')) {
            Ok(Self { separator: b' ', has_quotes: true })
        } else if commas == best && semicolons == best && best > 0 {
            Err(ReadErrorKind::AmbiguousSeparator)
        } else {
            Ok(dialects[counts.iter().position(|&count| count == best).unwrap_or(0)])
        }
    }

    /// The number of lines from which a dialect is detected.
    const SAMPLE_LINES: usize = 100;
}

/// Splits the lines of one table.
pub(crate) struct Splitter {
    dialect: Dialect,
    csv_parser: csv_core::Reader,
}

impl Splitter {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, csv_parser: ReaderBuilder::new().delimiter(dialect.separator).build() }
    }

    /// Splits the row that starts at `line` of `block`. If a quoted field contains a line break,
    /// the row continues in `next_lines`.
    #[inline]
    pub fn split_row<'a>(
        &mut self,
        block: &'a Block,
        line: Line<'a>,
        next_lines: &mut impl Iterator<Item = Line<'a>>,
        fields: &mut Vec<Cow<'a, str>>,
    ) -> Result<(), ReadErrorKind> {
        let Err(error) = self.split_line(line.text, fields) else { return Ok(()) };
        if is_comment(line.text) {
            fields.clear();
            return Ok(());
        } else if !matches!(error, ReadErrorKind::UnclosedQuote { .. }) {
            return Err(error);
        }
        // A stray quote must not join rows, so the field has to end at its closing quote.
        let separator = char::from(self.dialect.separator);
        let mut is_open = true;
        for last in next_lines {
            for rest in last.text.split('"').skip(1) {
                if is_open && !rest.is_empty() && !rest.starts_with(separator) {
                    return Err(error);
                }
                is_open = !is_open;
            }
            if !is_open {
                return self.split_line(block.join_lines(line, last), fields);
            }
        }
        Err(error)
    }

    /// Replaces `fields` with the trimmed fields of `line`, without trailing empty ones.
    pub fn split_line<'a>(
        &mut self,
        line: &'a str,
        fields: &mut Vec<Cow<'a, str>>,
    ) -> Result<(), ReadErrorKind> {
        let Dialect { separator, has_quotes } = self.dialect;
        fields.clear();
        if has_quotes && line.contains('"') {
            self.split_quoted(line, fields)?;
        } else if separator == b' ' {
            fields.extend(line.split_ascii_whitespace().map(Cow::from));
        } else {
            let mut start = 0;
            for end in memchr::memchr_iter(separator, line.as_bytes()).chain([line.len()]) {
                fields.push(line[std::mem::replace(&mut start, end + 1)..end].trim_ascii().into());
            }
        }
        fields.truncate(fields.iter().rposition(|it| !it.is_empty()).map_or(0, |last| last + 1));
        if separator != b'\t'
            && line.contains('\t')
            && let Some((field, column)) = fields.iter().zip(1..).find(|(it, _)| it.contains('\t'))
        {
            return Err(ReadErrorKind::TabInField { column, field: field.to_string() });
        }
        Ok(())
    }

    fn split_quoted(
        &mut self,
        line: &str,
        fields: &mut Vec<Cow<str>>,
    ) -> Result<(), ReadErrorKind> {
        let input = [line, "\n"].concat();
        let (mut rest, mut buffer) = (input.as_bytes(), vec![0; input.len()]);
        self.csv_parser.reset();
        loop {
            // The parser recognises a quote only as the first byte of a field.
            rest = &rest[rest.iter().take_while(|&&byte| byte == b' ').count()..];
            let (result, read, written) = self.csv_parser.read_field(rest, &mut buffer);
            let ReadFieldResult::Field { record_end } = result else {
                return Err(ReadErrorKind::UnclosedQuote { column: fields.len() + 1 });
            };
            fields
                .push(String::from_utf8_lossy(buffer[..written].trim_ascii()).into_owned().into());
            rest = &rest[read..];
            if record_end {
                return Ok(());
            }
        }
    }
}
