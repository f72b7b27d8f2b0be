//! The newest rows that match a search, in a table with an `id` and indexed `words`.
//!
//! The index has to collect every match before they can be sorted, which is slow for a common word. So a search first
//! reads the newest rows, and turns to the index only if too few of them match.

use sqlx::{Postgres, QueryBuilder};

use crate::values::Search;

const READ_FIRST_PER_ROW: i64 = 60;
/// A word that half of this many rows have would cost more to look up than it saves.
const SAMPLE: i64 = 20;

/// Adds the search to a `WHERE`. Its number is looked for in the column `numbered_by`.
pub fn push_matches(query: &mut QueryBuilder<Postgres>, numbered_by: &str, search: Option<&Search>) {
    let Some(search) = search else { return };
    // In a subquery, the words are parsed once and not for each row.
    query.push(format_args!(" AND ({numbered_by} = ")).push_bind(search.number).push(" OR words @@ (SELECT ");
    query.push_bind(search.has_words().then(|| search.terms.join(" & "))).push("::text::tsquery))");
}

/// Up to `most` ids below `before`, the highest first. `conditions` adds further ones, each after an `AND`.
pub fn newest(
    (table, numbered_by): (&'static str, &'static str),
    search: Option<&Search>,
    before: Option<i64>,
    most: i64,
    conditions: impl Fn(&mut QueryBuilder<Postgres>),
) -> QueryBuilder<Postgres> {
    let (mut query, before) = (QueryBuilder::new(""), before.unwrap_or(i64::MAX));
    let finish = |query: &mut QueryBuilder<Postgres>| {
        conditions(query);
        push_matches(query, numbered_by, search);
        query.push(format_args!(" ORDER BY id DESC LIMIT {most}"));
    };
    let Some(Search { terms, number }) = search else {
        finish(query.push(format_args!("SELECT id FROM {table} WHERE id < ")).push_bind(before));
        return query;
    };
    query.push(format_args!("WITH near AS (SELECT id FROM (SELECT * FROM {table} WHERE id < ")).push_bind(before);
    finish(query.push(format_args!(" ORDER BY id DESC LIMIT {}) newest WHERE true", READ_FIRST_PER_ROW * most)));
    query.push(format_args!(
        "), terms AS (SELECT term, (SELECT count(*) < {SAMPLE} / 2 FROM (SELECT words FROM {table} ORDER BY id DESC LIMIT {SAMPLE}) sample
                                    WHERE words @@ term::tsquery) AS is_rare FROM unnest("
    ));
    query.push_bind(terms.clone()).push(format_args!(
        "::text[]) term)
         TABLE near UNION (SELECT id FROM (SELECT * FROM {table} WHERE words @@ (
             SELECT coalesce(string_agg(term, ' & ') FILTER (WHERE is_rare), string_agg(term, ' & '))::tsquery FROM terms) OR {numbered_by} = "
    ));
    query
        .push_bind(*number)
        .push(format_args!(" OFFSET 0) found WHERE (SELECT count(*) FROM near) < {most} AND id < "));
    finish(query.push_bind(before));
    query.push(format_args!(") ORDER BY id DESC LIMIT {most}"));
    query
}
