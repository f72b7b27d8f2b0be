//! What a search is for: words that must each start a word of the row, or the row's number.

use itertools::Itertools;

const MOST_WORDS: usize = 20;

pub struct Search {
    /// One `tsquery` for each word.
    pub terms: Vec<String>,
    pub number: Option<i64>,
}

impl Search {
    /// `12` is a number or a word, and `#12` only a number.
    pub fn parse(text: &str) -> Result<Self, String> {
        let number = text.trim_start_matches('#').parse().ok();
        let terms = searchable(if number.is_some() && text.starts_with('#') { "" } else { text })
            .iter()
            .map(|word| format!("'{word}':*"))
            .collect_vec();
        if terms.len() > MOST_WORDS {
            return Err(format!("Search for at most {MOST_WORDS} words."));
        }
        Ok(Self { terms, number })
    }

    pub fn has_words(&self) -> bool {
        !self.terms.is_empty()
    }
}

/// The distinct lower-case words of a text, as they are stored and looked up.
pub fn searchable(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.to_lowercase().chars().take(40).collect()).unique().collect()
}
