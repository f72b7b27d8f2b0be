//! Lists of nodes in the schedulers' short form, such as `cpu[01-04,07],gpu1`.

use itertools::Itertools;

use super::Name;
use super::text::grouped;

const MAX_NODES: usize = 200_000;

pub fn expand(list: &str) -> Result<Vec<Name>, String> {
    let mut in_brackets = false;
    let patterns = list.split(|c| {
        in_brackets = c == '[' || in_brackets && c != ']';
        c == ',' && !in_brackets
    });
    let mut names = Vec::new();
    for pattern in patterns.filter(|pattern| !pattern.is_empty()) {
        expand_pattern("", pattern, &mut names).ok_or_else(|| match names.len() > MAX_NODES {
            true => format!("the node list {list:.200} has more than {} nodes", grouped(MAX_NODES as u64)),
            false => format!("cannot read the node list {list:.200}"),
        })?;
    }
    Ok(names)
}

fn expand_pattern(done: &str, rest: &str, names: &mut Vec<Name>) -> Option<()> {
    let Some((prefix, rest)) = rest.split_once('[') else {
        names.push(Name::parse(&format!("{done}{rest}")).ok()?);
        return (names.len() <= MAX_NODES).then_some(());
    };
    let (ranges, suffix) = rest.split_once(']')?;
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (width, numbers) = (first.len(), first.parse::<u64>().ok()?..=last.parse().ok()?);
        if numbers.is_empty() || done.len() + width > 64 || range.contains('+') {
            return None;
        }
        for number in numbers {
            expand_pattern(&format!("{done}{prefix}{number:0width$}"), suffix, names)?;
        }
    }
    Some(())
}

pub fn compress(names: &[Name]) -> String {
    let split = names.iter().map(|name| name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len()));
    let sorted = split.sorted_by_key(|(prefix, digits)| (*prefix, digits.len(), *digits)).dedup();
    let families = sorted.chunk_by(|(prefix, digits)| (*prefix, digits.parse::<u32>().is_ok()));
    let patterns = families.into_iter().map(|((prefix, numbered), family)| {
        let numbers = family.map(|(_, digits)| digits).collect_vec();
        if !numbered || numbers.len() == 1 {
            return numbers.iter().map(|digits| format!("{prefix}{digits}")).join(",");
        }
        let follows = |a: &&str, b: &&str| a.len() == b.len() && a.parse().map(|n: u64| n + 1) == b.parse();
        let ranges = numbers.chunk_by(follows).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run.concat(),
        });
        format!("{prefix}[{}]", ranges.format(","))
    });
    patterns.format(",").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_padding() {
        let names = expand("cpu[08-10,12],r[1-2]n[9-10],login").unwrap();
        assert_eq!(names.iter().join(" "), "cpu08 cpu09 cpu10 cpu12 r1n9 r1n10 r2n9 r2n10 login");
        assert_eq!(compress(&names[..4]), "cpu[08-10,12]");
    }

    #[test]
    fn broken_and_endless_lists_are_refused() {
        for list in ["a[1-", "a[2-1]", "a[x]", "a[1-99999999999]", "a b"] {
            assert!(expand(list).is_err(), "{list}");
        }
    }
}
