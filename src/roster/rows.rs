//! The rows of a roster, checked each by itself.

use itertools::Itertools;

use super::table::Line;
use crate::access::GroupRole;
use crate::people::groups;
use crate::values::text::{self, excerpt};
use crate::values::{Name, Problems};

pub const COLUMNS: [&str; 6] = ["login", "name", "email", "group", "role", "share"];

/// What is empty in a row stays as it is.
pub struct Row {
    pub number: usize,
    pub login: Name,
    pub name: Option<String>,
    pub email: Option<String>,
    pub group: Option<String>,
    pub role: Option<GroupRole>,
    pub share: Option<Name>,
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase()
}

pub fn column_of(heading: &str) -> Option<&'static str> {
    match letters(heading).as_str() {
        "username" => Some("login"),
        "fullname" => Some("name"),
        "mail" | "emailaddress" => Some("email"),
        word => COLUMNS.into_iter().find(|column| *column == word),
    }
}

pub fn add_problem(problems: &mut Problems, number: usize, message: impl std::fmt::Display) {
    problems.add("", format!("Row {number}: {message}"));
}

/// Gives the rows that are sound, and the headings that are not Berth's.
pub fn read(lines: &[Line], problems: &mut Problems) -> (Vec<Row>, Vec<String>) {
    let Some(((header_number, header), lines)) = lines.split_first() else { return Default::default() };
    let columns = header.iter().map(|heading| column_of(heading)).collect_vec();
    if let Some(twice) = columns.iter().flatten().duplicates().next() {
        add_problem(problems, *header_number, format!("two columns mean {twice}. Remove one."));
    }
    let ignored = header.iter().filter(|heading| column_of(heading).is_none() && !heading.trim().is_empty());

    let row = |(number, cells): &Line| {
        let cell = |column| {
            let text = cells.get(columns.iter().position(|own| *own == Some(column))?)?.trim();
            Some(text::unguard_cell(text)).filter(|text| !text.is_empty())
        };
        // A header that is repeated further down, and a row with nothing in Berth's columns.
        if cells.iter().map(|cell| column_of(cell)).eq(columns.iter().copied())
            || COLUMNS.into_iter().all(|column| cell(column).is_none())
        {
            return None;
        }
        let mut own = Problems::default();
        if cells.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            own.add("its cells", "There are more than in the header. Put quotes around a name with a comma.");
        }
        let login = own.check("login", Name::identifier(cell("login").unwrap_or_default()));
        let name = own.check("name", cell("name").map(|name| text::line(name, "Enter a name.")).transpose());
        let address = |email: &str| {
            email
                .parse::<lettre::Address>()
                .map(|email| email.to_string())
                .map_err(|_| "Enter an address like name@example.edu.".into())
        };
        let email = own.check("email", cell("email").map(address).transpose());
        let group = own.check("group", cell("group").map(groups::check_name).transpose());
        let role = own.check("role", cell("role").map(role).transpose());
        let share = own.check("share", cell("share").map(Name::identifier).transpose());
        for problem in &own.0 {
            let typed = COLUMNS
                .into_iter()
                .find(|column| *column == problem.field)
                .and_then(cell)
                .map(|text| format!(" “{}”", excerpt(text, 40)));
            add_problem(
                problems,
                *number,
                format!("{}{}: {}", problem.field, typed.unwrap_or_default(), problem.message),
            );
        }
        Some(Row {
            number: *number,
            login: login?,
            name: name?,
            email: email?,
            group: group?,
            role: role?,
            share: share?,
        })
    };
    (lines.iter().filter_map(row).collect(), ignored.map(|heading| excerpt(heading, 40)).collect())
}

fn role(text: &str) -> Result<GroupRole, String> {
    let roles = [GroupRole::Member, GroupRole::Supervisor, GroupRole::ItAdmin];
    roles
        .into_iter()
        .find(|role| letters(role.label()) == letters(text))
        .ok_or_else(|| "The roles are member, supervisor and it_admin.".into())
}
