//! The code has the shape that `docs/architecture.md` gives it.

use std::path::{Path, PathBuf};

use itertools::Itertools;

const DOORS: [&str; 4] = ["cli", "server", "web", "api"];

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// Each source file's module, its path and its text.
fn sources() -> impl Iterator<Item = (String, PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    files(&root).into_iter().filter(|path| path.extension().is_some_and(|kind| kind == "rs")).filter_map(move |path| {
        let own = path.strip_prefix(&root).unwrap();
        let module = own.iter().next()?.to_str()?.trim_end_matches(".rs").to_owned();
        (module != "lib" && module != "main").then(|| (module, own.to_owned(), std::fs::read_to_string(&path).unwrap()))
    })
}

/// The first word after each `crate::`, or each word in its braces.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let is_not_word = |c: char| !c.is_alphanumeric() && c != '_';
    text.split("crate::").skip(1).flat_map(move |rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(is_not_word).collect_vec(),
        None => rest.split(is_not_word).take(1).collect(),
    })
}

#[test]
fn imports_go_down_the_table() {
    let table =
        include_str!("../../docs/architecture.md").split("| In `src`").nth(1).unwrap().split("\n\n").next().unwrap();
    let order = table
        .lines()
        .skip(2)
        .flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2))
        .collect_vec();
    let (place, mut down, mut up) = (|module: &str| order.iter().position(|listed| *listed == module), 0, Vec::new());
    for (module, path, text) in sources() {
        let own = place(&module).unwrap_or_else(|| panic!("the table lacks {module}"));
        for (import, its_place) in imports(&text).filter_map(|import| Some((import, place(import)?))) {
            if its_place < own { up.push(format!("{} imports {import}", path.display())) } else { down += 1 }
        }
    }
    assert!(up.is_empty() && down > 500, "{up:#?} {down}");
}

#[test]
fn doors_hold_no_sql_and_no_permission_checks() {
    let in_doors = sources().filter(|(module, ..)| DOORS.contains(&&**module));
    let found = in_doors.flat_map(|(_, path, text)| {
        let marks = [
            "sqlx::query",
            "raw_sql",
            "QueryBuilder",
            ".require_admin(",
            ".require_write(",
            ".require_reads_all(",
            ".require_manages(",
            " require(",
            "Error::forbidden",
        ];
        marks.into_iter().filter(move |mark| text.contains(mark)).map(move |mark| format!("{} {mark}", path.display()))
    });
    assert_eq!(found.collect_vec(), ["web/session.rs .require_admin("]);
}
