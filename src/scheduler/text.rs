//! The pieces that any scheduler's output is made of.

use std::str::FromStr;

use super::Refusal;

pub fn not_understood(tool: &str, problem: String) -> Refusal {
    Refusal(format!("Berth does not understand the answer of {tool}: {problem}"))
}

pub fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("{text:.40} is not a number"))
}

/// `7-00:00:00`, `2:00:00`, `10:00` or `00:02.272`. `None` for `UNLIMITED`, `NONE` and the like.
pub fn seconds(text: &str) -> Option<f64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts = clock.rsplit(':').zip([1.0, 60.0, 3600.0]).chain([(days, 86_400.0)]);
    parts.map(|(part, scale)| Some(part.parse::<f64>().ok().filter(|part| part.is_finite())? * scale)).sum()
}

/// On one line, and of a length that a page can show.
pub fn job_name(text: &str) -> String {
    let is_hidden =
        |c: char| c.is_control() || ('\u{202a}'..='\u{202e}').contains(&c) || ('\u{2066}'..='\u{2069}').contains(&c);
    crate::values::text::excerpt(&text.replace(is_hidden, " "), 120)
}

/// `2-5,8-12:2%4`, where `:` gives a step and `%` a throttle.
pub fn tasks(text: &str) -> Option<Vec<(u32, u32)>> {
    let mut runs = Vec::new();
    for part in text.split('%').next()?.split(',') {
        let (range, step) = part.split_once(':').unwrap_or((part, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        match (first.parse().ok()?, last.parse().ok()?, step.parse().ok()?) {
            (first, last, 0 | 1) => runs.push((first, last)),
            (first, last, step) => runs.extend((first..=last).step_by(step).map(|task| (task, task))),
        }
    }
    Some(runs)
}
