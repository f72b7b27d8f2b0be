//! The pieces that any scheduler's output is made of.

use std::str::FromStr;

use super::Refusal;

/// Above the CPU time of any job, and within what times can be reckoned with.
const MOST_SECONDS: f64 = 1e12;
/// Slurm allows no larger array.
const MOST_STEPS: usize = 4_000_001;

pub fn not_understood(tool: &str, problem: String) -> Refusal {
    Refusal(format!("Berth does not understand the answer of {tool}: {problem}"))
}

pub fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("{text:.40} is not a number"))
}

/// `7-00:00:00`, `2:00:00`, `10:00` or `00:02.272`. `None` for `UNLIMITED`, `NONE` and the like.
pub fn seconds(text: &str) -> Option<f64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts = clock.rsplitn(3, ':').zip([1.0, 60.0, 3600.0]).chain([(days, 86_400.0)]);
    parts.map(|(part, scale)| Some(decimal(part)? * scale)).sum::<Option<f64>>().filter(|total| *total <= MOST_SECONDS)
}

/// Digits and a point. Rust would also take a sign, an exponent or `NaN`.
pub fn decimal(text: &str) -> Option<f64> {
    text.parse().ok().filter(|_| text.len() <= 20 && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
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
            (first, last, step) if first > last || step > 1 && (last - first) as usize / step > MOST_STEPS => {
                return None;
            }
            (first, last, 0 | 1) => runs.push((first, last)),
            (first, last, step) => runs.extend((first..=last).step_by(step).map(|task| (task, task))),
        }
    }
    Some(runs)
}
