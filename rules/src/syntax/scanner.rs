//! The lexer of the rule language.

use super::error::{ParseError, SourceErrorKind};

pub(super) fn is_identifier_start(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(super) fn is_identifier_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether the identifier `name` is a variable in argument position, as `X` and `_X` are.
pub(super) fn is_variable_name(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

/// Returns the length of the number at the start of `text`, such as `-3`, `.5` or `1.5e3`, or 0.
pub(super) fn measure_number(text: &str) -> usize {
    let count_digits = |start: usize| text[start..].bytes().take_while(u8::is_ascii_digit).count();
    let measure_sign = |start: usize| usize::from(text[start..].starts_with(['-', '+']));
    let mut length = measure_sign(0) + count_digits(measure_sign(0));
    if text[length..].starts_with('.') && count_digits(length + 1) > 0 {
        length += 1 + count_digits(length + 1);
    }
    if length == measure_sign(0) {
        return 0;
    }
    if text[length..].starts_with(['e', 'E']) {
        let exponent_start = length + 1 + measure_sign(length + 1);
        if count_digits(exponent_start) > 0 {
            return exponent_start + count_digits(exponent_start);
        }
    }
    length
}

/// A cursor in the source text, always at the start of a token.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    pub offset: usize,
    /// The end offset of the previous token.
    pub previous_end: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut scanner = Self { text, offset: 0, previous_end: 0 };
        scanner.take_bytes(0);
        scanner
    }

    /// Returns the unconsumed input.
    pub fn as_str(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Consumes a token of `length` bytes, and the whitespace and comments after it.
    pub fn take_bytes(&mut self, length: usize) -> &'a str {
        let (token, mut rest) = self.as_str().split_at(length);
        self.previous_end = self.offset + length;
        loop {
            // Concatenated files have byte order marks after the start.
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            if !(rest.starts_with(['%', '#']) || rest.starts_with("//")) {
                break;
            }
            rest = rest.find(['\n', '\r']).map_or("", |end| &rest[end..]);
        }
        self.offset = self.text.len() - rest.len();
        token
    }

    /// Returns the longest prefix of the input whose characters satisfy `predicate`.
    pub fn peek_while(&self, predicate: impl Fn(char) -> bool) -> &'a str {
        let rest = self.as_str();
        &rest[..rest.find(|c| !predicate(c)).unwrap_or(rest.len())]
    }

    pub fn take_while(&mut self, predicate: impl Fn(char) -> bool) -> &'a str {
        self.take_bytes(self.peek_while(predicate).len())
    }

    /// Consumes `token` if it is next and is not a prefix of a longer identifier.
    pub fn accept_token(&mut self, token: &str) -> bool {
        let is_match = self.as_str().strip_prefix(token).is_some_and(|rest| {
            !(token.ends_with(is_identifier_char) && rest.starts_with(is_identifier_char))
        });
        if is_match {
            self.take_bytes(token.len());
        }
        is_match
    }

    pub fn expect_token(&mut self, token: &str, expected: &'static str) -> Result<(), ParseError> {
        if self.accept_token(token) { Ok(()) } else { Err(self.report_mismatch(expected)) }
    }

    /// Creates the error for a next token that is not `expected`.
    pub fn report_mismatch(&self, expected: &'static str) -> ParseError {
        let Some(next) = self.as_str().chars().next() else {
            return self.report_error(self.previous_end, SourceErrorKind::UnexpectedEnd(expected));
        };
        let length = self.peek_while(is_identifier_char).len().max(next.len_utf8());
        let token: String = self.as_str()[..length].chars().take(40).collect();
        let token = if next.is_control() { token.escape_default().to_string() } else { token };
        let kind = SourceErrorKind::UnexpectedToken(expected, token);
        ParseError { span: self.offset..self.offset + length, kind }
    }

    /// Creates an error that spans the tokens consumed since the offset `start`.
    pub fn report_error(&self, start: usize, kind: SourceErrorKind) -> ParseError {
        ParseError { span: start..self.previous_end.max(start), kind }
    }

    /// Consumes an opening delimiter and the text up to `close`, and returns that text unescaped.
    pub fn take_quoted(&mut self, close: char) -> Result<String, ParseError> {
        let (rest, mut name, mut start) = (self.as_str(), String::new(), 1);
        loop {
            let end = rest[start..].find([close, '\\', '\n']).map_or(rest.len(), |n| start + n);
            name.push_str(&rest[start..end]);
            if rest[end..].starts_with(close) {
                self.take_bytes(end + 1);
                return Ok(name);
            }
            let Some(escape) = rest[end..].strip_prefix('\\') else {
                let kind = SourceErrorKind::UnterminatedName(close);
                return Err(ParseError { span: self.offset..self.offset + end, kind });
            };
            let (character, length) = decode_escape(escape).ok_or_else(|| ParseError {
                span: self.offset + end..self.offset + end + 1,
                kind: SourceErrorKind::InvalidEscape,
            })?;
            name.push(character);
            start = end + 1 + length;
        }
    }
}

/// Decodes the escape sequence after a backslash, and returns its character and its length.
fn decode_escape(text: &str) -> Option<(char, usize)> {
    let decode_hex = |digit_count: usize| {
        let code_point = u32::from_str_radix(text.get(1..=digit_count)?, 16).ok()?;
        Some((char::from_u32(code_point)?, digit_count + 1))
    };
    match text.chars().next()? {
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        'u' => decode_hex(4),
        'U' => decode_hex(8),
        c @ ('\\' | '"' | '\'' | '<' | '>') => Some((c, 1)),
        _ => None,
    }
}
