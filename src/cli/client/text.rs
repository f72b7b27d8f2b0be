//! The API's answers as text for a terminal.

use std::io::Write;

use chrono_tz::Tz;
use serde_json::Value;

use crate::values::time;

/// Other people wrote some of it, so no control character reaches the terminal.
pub fn word(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    text.replace(char::is_control, " ")
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The `starts_at` or the `ends_at` of `window`.
pub fn when(window: &Value, edge: &str, zone: Tz) -> String {
    let show = if edge == "ends_at" { time::show_end } else { time::show };
    window[edge].as_str().and_then(|text| text.parse().ok()).map(|at| show(at, zone)).unwrap_or_default()
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Those that have a value.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    table(facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| [label.into(), value]))
}

/// A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
