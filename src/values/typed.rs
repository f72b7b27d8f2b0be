//! Numbers as people type them.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::text::grouped;

const MAX_COUNT: u64 = 100_000_000;

/// A number not yet checked: a form's text, or a JSON number or string.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Typed(pub String);

impl Typed {
    pub fn of(value: impl ToString) -> Self {
        Self(value.to_string())
    }

    /// What asks for a limit to be lifted: this word in a form, or `null` in JSON.
    pub fn none() -> Self {
        Self::of("none")
    }

    pub fn is_none(&self) -> bool {
        self.0.trim().eq_ignore_ascii_case("none")
    }

    /// For a field in which `null` differs from absent.
    pub fn nullable<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        Self::deserialize(deserializer).map(Some)
    }

    /// "20 GPUs" as "20", if `plural` is "GPUs".
    pub fn without_unit(&self, plural: &str) -> Self {
        let (text, unit) = (self.0.trim().to_lowercase(), plural.to_lowercase());
        Self::of(text.strip_suffix(&unit).or(text.strip_suffix(unit.trim_end_matches('s'))).unwrap_or(&text))
    }

    /// With or without thousands separators.
    pub fn whole(&self) -> Option<u64> {
        unbounded(self.0.trim())
    }

    pub fn count(&self) -> Result<u64, String> {
        whole(self.0.trim()).ok_or_else(|| format!("Enter a whole number from 0 to {}, like 20.", grouped(MAX_COUNT)))
    }

    /// Whole GiB. Units are binary, as the schedulers' are, so "512 GB" is 512 GiB.
    pub fn gibibytes(&self) -> Result<u64, String> {
        let text = self.0.trim().to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let number = number.trim();
        let gib = match unit {
            "" | "g" | "gb" | "gib" => whole(number),
            "m" | "mb" | "mib" => whole(number).filter(|mib| mib % 1024 == 0).map(|mib| mib / 1024),
            "t" | "tb" | "tib" => scaled(number, 1024),
            "p" | "pb" | "pib" => scaled(number, 1024 * 1024),
            _ => None,
        };
        gib.ok_or_else(|| "Enter a whole number of GiB, like 512, 512 GB or 1.5T.".to_owned())
    }

    /// Above 0 and at most 1.
    pub fn factor(&self) -> Result<f64, String> {
        let factor = self.0.trim().replace(',', ".").parse().ok().filter(|factor| *factor > 0.0 && *factor <= 1.0);
        factor.ok_or_else(|| "Enter a number above 0 and at most 1, like 0.2.".to_owned())
    }
}

fn whole(text: &str) -> Option<u64> {
    unbounded(text).filter(|number| *number <= MAX_COUNT)
}

fn unbounded(text: &str) -> Option<u64> {
    let groups: Vec<&str> = text.split([',', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let (first, rest) = groups.split_first()?;
    // "1,5" is a decimal comma and "0,500" too, so only true groups of three count.
    let in_threes = (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.iter().all(|g| g.len() == 3);
    let digits = groups.concat();
    let plain = (rest.is_empty() || in_threes) && digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| plain)
}

/// A decimal number times `scale`, if that is whole.
fn scaled(text: &str, scale: u64) -> Option<u64> {
    let (units, decimals) = text.split_once('.').unwrap_or((text, "0"));
    let divisor = 10_u64.checked_pow(u32::try_from(decimals.len()).ok()?)?;
    let fraction = decimals.parse::<u64>().ok()?.checked_mul(scale).filter(|part| part % divisor == 0)?;
    Some(whole(units)? * scale + fraction / divisor).filter(|total| *total <= MAX_COUNT)
}

impl Serialize for Typed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.parse::<serde_json::Number>() {
            Ok(number) if number.to_string() == self.0 => number.serialize(serializer),
            _ => self.0.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Typed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Number(number) => Ok(Self::of(number)),
            Value::String(text) => Ok(Self(text)),
            Value::Bool(yes) => Ok(Self::of(yes)),
            Value::Null => Ok(Self::none()),
            _ => Err(de::Error::custom("expected a number")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_taken_as_people_type_them() {
        for (typed, gib) in [("1.5T", 1536), ("512 GB", 512), ("1,280", 1280), ("5'120 GiB", 5120), ("2048M", 2)] {
            assert_eq!(Typed::of(typed).gibibytes(), Ok(gib), "{typed}");
        }
        assert_eq!(Typed::of(" 1 280 ").count(), Ok(1280));
        let gpus = ["20 GPUs", "1gpu", "20 cores"].map(|typed| Typed::of(typed).without_unit("GPUs").count().ok());
        assert_eq!(gpus, [Some(20), Some(1), None]);
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for typed in
            ["1.280", "1,5", "1,5T", "0,500T", "1.5G", "-1", "+1", "abc", "", "1e3", "100M", "1.1T", "99999999999"]
        {
            assert!(Typed::of(typed).gibibytes().is_err(), "{typed}");
            assert!(Typed::of(typed).count().is_err(), "{typed}");
        }
    }
}
