//! What the property tests of the parsers share.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const ODD_WORDS: &str = "|0|-1|+1|1.5|1e400|NaN|inf|65536|4294967295|9223372036854775807|-9223372036854775808|18446744073709551615|\
    99999999999999999999|+262142|0-4294967295:2|1:2:3:4|[|]|[0-9][0-9]|-|:|,|=| = |%|(|@|'|\"|\\|\n|\r\n|\t| |\0|é|–|😀";

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Default::default()
    }
}

/// `sample` with a few of its words and separators replaced, and at times cut short.
pub fn garbled(sample: &str) -> impl Strategy<Value = String> + use<> {
    let characters: Vec<char> = sample.chars().collect();
    let words: Vec<String> = characters
        .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit() || a.is_alphabetic() && b.is_alphabetic())
        .map(String::from_iter)
        .collect();
    let numbers: Vec<usize> = (0..words.len()).filter(|at| words[*at].parse::<u64>().is_ok()).collect();
    let place = prop_oneof![0..words.len(), select(numbers)];
    let edits = prop::collection::vec((place, select(ODD_WORDS.split('|').chain(["|"]).collect::<Vec<_>>())), 1..4);
    (edits, prop::option::weighted(0.1, any::<Index>())).prop_map(move |(edits, cut)| {
        let mut words: Vec<&str> = words.iter().map(String::as_str).collect();
        edits.into_iter().for_each(|(at, odd)| words[at] = odd);
        words[..cut.map_or(words.len(), |cut| cut.index(words.len()))].concat()
    })
}
