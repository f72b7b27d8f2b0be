//! A CSV or xlsx file as numbered rows of cells, from its header on.

use std::io::{Cursor, Read};

use calamine::{DataRef, Reader, Xlsx};

use super::rows::column_of;
use crate::values::text::grouped;

pub const MOST_ROWS: usize = 100_000;
const MOST_COLUMNS: usize = 100;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header may be, under titles and notes.
const MOST_TITLE_ROWS: usize = 50;

/// The text of a workbook of `MOST_ROWS` is about 40 MiB.
const MOST_UNPACKED_BYTES: u64 = 64 << 20;
const MOST_CELL_BYTES: usize = 128 << 20;

/// A row's number, as the person's editor shows it, and its cells.
pub type Line = (usize, Vec<String>);

fn too_long() -> String {
    format!("The file has more than {} rows. Split it.", grouped(MOST_ROWS as u64))
}

/// The memory that a file's cells take. It can be far more than the file, which may name one long text many times.
#[derive(Default)]
struct Room(usize);

impl Room {
    fn take(&mut self, cells: &[String]) -> Result<(), String> {
        self.0 += cells.iter().map(|cell| size_of::<String>() + cell.len()).sum::<usize>();
        (self.0 <= MOST_CELL_BYTES).then_some(()).ok_or_else(too_large)
    }
}

fn too_large() -> String {
    "The file holds far more than a roster. Remove the sheets and columns that Berth does not need, or split it.".into()
}

fn is_header(cells: &[String]) -> bool {
    let columns: Vec<_> = cells.iter().filter_map(|cell| column_of(cell)).collect();
    columns.contains(&"login") && columns.len() > 1
}

/// The first line is the header.
pub fn read(bytes: &[u8]) -> Result<Vec<Line>, String> {
    let tables = match bytes {
        [b'P', b'K', 3, 4, ..] => sheets(bytes)?,
        [0xd0, 0xcf, ..] => {
            return Err("This is an old or encrypted Excel file. Save it as .xlsx with no password, or as CSV.".into());
        }
        _ => readings(bytes)?,
    };
    let from_header = |mut lines: Vec<Line>| {
        Some(lines.split_off(lines.iter().take(MOST_TITLE_ROWS).position(|(_, cells)| is_header(cells))?))
    };
    let mut found = tables.into_iter().filter_map(from_header);
    match (found.next(), found.next()) {
        (Some(lines), None) => Ok(lines),
        (Some(_), Some(_)) => Err("More than one sheet has a roster. Keep one sheet in the file.".into()),
        (None, _) => {
            Err("No header row was found. It needs the column login, and any of name, email, group, role and share."
                .into())
        }
    }
}

/// The text, split by the separator that makes a header of one of its first lines.
fn readings(bytes: &[u8]) -> Result<Vec<Vec<Line>>, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err("The file is not in UTF-8. Save it as “CSV UTF-8” or as .xlsx.".into());
    }
    // The reader would take room for each cell of a line before any is counted.
    if bytes.iter().filter(|byte| SEPARATORS.contains(byte)).count() * size_of::<String>() > MOST_CELL_BYTES {
        return Err(too_large());
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = |separator| {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(text.as_bytes());
        reader.into_records().flatten().map(|record| {
            // The reader's position is before any empty lines that it skipped.
            let position =
                record.position().map_or((0, 0), |position| (position.line() as usize, position.byte() as usize));
            let skipped = text.as_bytes()[position.1..].iter().take_while(|byte| **byte == b'\n').count();
            (position.0 + skipped, record.iter().take(MOST_COLUMNS).map(str::to_owned).collect::<Vec<_>>())
        })
    };
    let has_header = |separator: &u8| lines(*separator).take(MOST_TITLE_ROWS).any(|(_, cells)| is_header(&cells));
    let Some(separator) = SEPARATORS.into_iter().find(has_header) else { return Ok(Vec::new()) };
    let mut room = Room::default();
    let lines: Vec<Line> = lines(separator)
        .filter(|(_, cells)| cells.iter().any(|cell| !cell.trim().is_empty()))
        .take(MOST_ROWS + MOST_TITLE_ROWS)
        .map(|line| room.take(&line.1).map(|()| line))
        .collect::<Result<_, _>>()?;
    if lines.len() == MOST_ROWS + MOST_TITLE_ROWS { Err(too_long()) } else { Ok(vec![lines]) }
}

/// Counted by unpacking, as the sizes that a file states can be false.
fn unpacked_bytes(bytes: &[u8]) -> zip::result::ZipResult<u64> {
    let (mut archive, mut total) = (zip::ZipArchive::new(Cursor::new(bytes))?, 0);
    for index in 0..archive.len() {
        total +=
            std::io::copy(&mut archive.by_index(index)?.take(MOST_UNPACKED_BYTES + 1 - total), &mut std::io::sink())?;
    }
    Ok(total)
}

/// Read cell by cell: one stray cell far down would make a whole sheet's grid huge.
fn sheets(bytes: &[u8]) -> Result<Vec<Vec<Line>>, String> {
    let unreadable = |error: calamine::XlsxError| {
        format!("This cannot be read as an .xlsx file ({error}). Save it as .xlsx or CSV.")
    };
    if unpacked_bytes(bytes).map_err(|error| unreadable(error.into()))? > MOST_UNPACKED_BYTES {
        return Err(too_large());
    }
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let (mut sheets, mut rows, mut room) = (Vec::new(), 0, Room::default());
    for name in workbook.sheet_names() {
        let Ok(mut cells) = workbook.worksheet_cells_reader(&name) else { continue };
        let mut lines = Vec::<Line>::new();
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            let (number, column) = (cell.get_position().0 as usize + 1, cell.get_position().1 as usize);
            if *cell.get_value() == DataRef::Empty || column >= MOST_COLUMNS {
                continue;
            }
            if lines.last().is_none_or(|(last, _)| *last != number) {
                rows += 1;
                lines.push((number, Vec::new()));
            }
            if rows >= MOST_ROWS + MOST_TITLE_ROWS {
                return Err(too_long());
            }
            if let Some((_, row)) = lines.last_mut() {
                let first_changed = row.len().min(column);
                row.resize(row.len().max(column + 1), String::new());
                row[column] = calamine::Data::from(cell.get_value().clone()).to_string();
                room.take(&row[first_changed..=column])?;
            }
        }
        sheets.push(lines);
    }
    Ok(sheets)
}
