//! People's own words: cleaned, bounded, and never interpreted.

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

const MAX_PARAGRAPHS: usize = 10_000;
const MAX_LINE: usize = 120;

/// A reason, note or comment. May be empty.
pub fn paragraphs(text: &str) -> Result<String, String> {
    let text = text.replace("\r\n", "\n");
    // A word processor's line and page breaks arrive as control characters.
    let text = text.replace(|c: char| c.is_control() && c != '\t', "\n");
    bounded(text.trim().to_owned(), MAX_PARAGRAPHS)
}

/// A name or label, on one line. Accents are composed, so that names that look the same are the same.
pub fn line(text: &str, if_empty: &str) -> Result<String, String> {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).join(" ");
    required(bounded(words.nfc().collect(), MAX_LINE), if_empty)
}

pub fn required(text: Result<String, String>, if_empty: &str) -> Result<String, String> {
    text.and_then(|text| if text.is_empty() { Err(if_empty.to_owned()) } else { Ok(text) })
}

fn bounded(text: String, most: usize) -> Result<String, String> {
    match text.chars().count() {
        length if length > most => {
            Err(format!("Shorten this to {} characters. It has {}.", grouped(most as u64), grouped(length as u64)))
        }
        _ => Ok(text),
    }
}

/// 1280 as "1,280".
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// "1 node", "2 nodes".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// "a", "a and b", "a, b and c".
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items = items.into_iter().map(|item| item.to_string()).collect_vec();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// "a", "a or b", "a, b, c or 4 others".
pub fn any_of(names: &[String]) -> String {
    match names {
        [first @ .., last] if (1..=3).contains(&first.len()) => format!("{} or {last}", first.join(", ")),
        [a, b, c, rest @ ..] => format!("{a}, {b}, {c} or {} others", rest.len()),
        _ => names.concat(),
    }
}

/// The start of a text, on one line.
pub fn excerpt(text: &str, most: usize) -> String {
    let line = text.split_whitespace().join(" ");
    match line.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", line[..cut].trim_end()),
        None => line,
    }
}

/// The first `most` lines, and how many more there are.
pub fn excerpt_lines(lines: &[String], most: usize) -> String {
    let more = lines.len().checked_sub(most).filter(|more| *more > 0).map(|more| format!("… and {more} more"));
    lines.iter().take(most).chain(&more).join("\n")
}

/// `None` for what a form or caller left blank.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

/// An enum's value as forms and the API spell it.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// Text as one part of an address.
pub fn encode(text: &str) -> String {
    askama::filters::urlencode_strict(text).map_or_else(|never| match never {}, |encoded| encoded.to_string())
}

fn looks_like_a_formula(text: &str) -> bool {
    text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@'])
}

/// Text for a spreadsheet, which takes a leading apostrophe to mean that what follows is no formula.
pub fn guard_cell(text: &str) -> String {
    if looks_like_a_formula(text) { format!("'{text}") } else { text.to_owned() }
}

pub fn unguard_cell(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| looks_like_a_formula(rest)).unwrap_or(text)
}

/// A short name for a text, to tell whether someone saw this one.
pub fn fingerprint(text: &str) -> String {
    hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(text)[..6])
}
