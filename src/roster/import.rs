//! Importing a roster, all or nothing. It adds and updates, and removes nobody.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::rows::{self, Row, add_problem};
use super::table;
use crate::access::{Actor, GroupRole};
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::grants;
use crate::values::text::{count, excerpt_lines};
use crate::values::{Name, Problems, Time};

const MOST_PROBLEMS: usize = 100;

#[derive(Default, Serialize)]
pub struct Outcome {
    pub rows: usize,
    /// Each in words.
    pub changes: Vec<String>,
    pub ignored_columns: Vec<String>,
}

/// What is to be written.
#[derive(Default)]
struct Plan {
    /// By login: name and email.
    users: BTreeMap<Name, (String, String)>,
    new_groups: Vec<String>,
    /// By folded group and login.
    roles: BTreeMap<(String, Name), GroupRole>,
    seats: Vec<(Name, Name)>,
    changes: Vec<String>,
}

pub async fn import(app: &App, actor: &Actor, file: Vec<u8>, dry_run: bool) -> Result<Outcome> {
    actor.require_admin()?;
    let lines = tokio::task::spawn_blocking(move || table::read(&file)).await;
    let lines = lines
        .unwrap_or_else(|_| Err("This file is damaged. Save it again.".into()))
        .map_err(|message| Error::invalid("file", message))?;
    let mut problems = Problems::default();
    let (rows, ignored_columns) = rows::read(&lines, &mut problems);

    let mut tx = grants::change_members(app).await?;
    let mut plan = Plan::default();
    plan.people(&mut tx, &rows, &mut problems).await?;
    plan.places(&mut tx, app.now(), &rows, &mut problems).await?;
    if !problems.is_empty() {
        problems.0.sort_by_cached_key(|problem| {
            problem.message.split([' ', ':']).nth(1).and_then(|number| number.parse::<usize>().ok())
        });
        let more = problems.0.split_off(problems.0.len().min(MOST_PROBLEMS)).len();
        problems.add(
            "",
            if more > 0 {
                format!("There are {more} more. Nothing was imported.")
            } else {
                "Nothing was imported.".into()
            },
        );
        return Err(problems.into());
    }
    if !dry_run && !plan.changes.is_empty() {
        plan.write(&mut tx).await?;
        let entry =
            Entry::change(actor, format!("imported a roster, with {}", count(plan.changes.len() as u64, "change")));
        entry.note(excerpt_lines(&plan.changes, 1000)).write(&mut tx, app.now()).await?;
        grants::commit_members(tx, app).await?;
    }
    Ok(Outcome { rows: rows.len(), changes: plan.changes, ignored_columns })
}

/// The one value that these rows give, if they agree.
fn agreed<'a, T: PartialEq + 'a>(
    rows: &[&'a Row],
    what: &str,
    problems: &mut Problems,
    value: impl Fn(&'a Row) -> Option<T>,
) -> Option<T> {
    let mut given = rows.iter().filter_map(|row| Some((row, value(row)?)));
    let (first, chosen) = given.next()?;
    if let Some((other, _)) = given.find(|(_, value)| *value != chosen) {
        add_problem(problems, other.number, format!("{} has another {what} in row {}.", other.login, first.number));
    }
    Some(chosen)
}

impl Plan {
    async fn people(&mut self, db: &mut PgConnection, rows: &[Row], problems: &mut Problems) -> Result<()> {
        let users = sqlx::query!("SELECT login, cluster_login, name, email FROM users").fetch_all(db).await?;
        let known: HashMap<_, _> = users.iter().map(|user| (&user.login, user)).collect();
        let cluster_logins: HashSet<_> = users.iter().map(|user| &user.cluster_login).collect();
        for (login, rows) in
            rows.iter().into_group_map_by(|row| &row.login).into_iter().sorted_by_key(|(_, rows)| rows[0].number)
        {
            let name = agreed(&rows, "name", problems, |row| row.name.clone());
            agreed(&rows, "email", problems, |row| row.email.as_deref().map(str::to_lowercase));
            match (known.get(login), rows.iter().find_map(|row| row.email.clone())) {
                (Some(old), email) => {
                    let email = email.filter(|email| !email.eq_ignore_ascii_case(&old.email));
                    let (name, email) = (name.unwrap_or(old.name.clone()), email.unwrap_or(old.email.clone()));
                    let changed =
                        [(&old.name, &name), (&old.email, &email)].into_iter().filter(|(old, new)| old != new);
                    let changed = changed.map(|(old, new)| format!("{old} → {new}")).join(", ");
                    if !changed.is_empty() {
                        self.changes.push(format!("Change {login}: {changed}"));
                        self.users.insert(login.clone(), (name, email));
                    }
                }
                (None, _) if *login == Name::root() || cluster_logins.contains(login) => {
                    add_problem(
                        problems,
                        rows[0].number,
                        format!("{login} is root, or another person's cluster login."),
                    );
                }
                (None, None) => {
                    add_problem(problems, rows[0].number, format!("{login} is new, and needs an email address."))
                }
                (None, Some(email)) => {
                    let name = name.unwrap_or(login.to_string());
                    self.changes.push(format!("Add the user {login}: {name}, {email}"));
                    self.users.insert(login.clone(), (name, email));
                }
            }
        }
        Ok(())
    }

    async fn places(&mut self, db: &mut PgConnection, now: Time, rows: &[Row], problems: &mut Problems) -> Result<()> {
        let groups = sqlx::query!("SELECT folded, name FROM groups").fetch_all(&mut *db).await?;
        let mut groups: HashMap<String, String> = groups.into_iter().map(|group| (group.folded, group.name)).collect();
        let shares = sqlx::query!(
            "SELECT s.name, s.cluster, s.account, s.members_from_scheduler, s.starts_at, g.folded FROM shares s JOIN groups g ON g.id = s.group_id"
        );
        let shares: HashMap<_, _> =
            shares.fetch_all(&mut *db).await?.into_iter().map(|share| (share.name.clone(), share)).collect();
        let roles = sqlx::query!(
            "SELECT g.folded, u.login, m.role FROM group_members m JOIN groups g ON g.id = m.group_id JOIN users u ON u.id = m.user_id"
        );
        let roles: HashMap<_, _> =
            roles.fetch_all(&mut *db).await?.into_iter().map(|row| ((row.folded, row.login), row.role)).collect();
        let seats = sqlx::query!(
            "SELECT s.cluster, s.account, s.name, u.login FROM share_members m JOIN shares s ON s.id = m.share_id JOIN users u ON u.id = m.user_id"
        );
        let seats: HashMap<_, _> = seats
            .fetch_all(db)
            .await?
            .into_iter()
            .map(|row| ((row.cluster, row.account, row.login), row.name))
            .collect();

        let (mut by_group, mut by_account) = (BTreeMap::<_, Vec<&Row>>::new(), BTreeMap::<_, Vec<&Row>>::new());
        for row in rows {
            let (share, named) = (
                row.share.as_ref().map(|name| shares.get(name).ok_or(name)).transpose(),
                row.group.as_deref().map(str::to_lowercase),
            );
            let group = match (share, named) {
                (Err(name), _) => Err(format!("there is no share {name}. Make it first, or leave this empty.")),
                (Ok(Some(share)), Some(named)) if named != share.folded => {
                    Err(format!("the share {} belongs to the group {}.", share.name, groups[&share.folded]))
                }
                (Ok(Some(share)), _) => {
                    by_account
                        .entry((share.cluster.clone(), share.account.clone(), row.login.clone()))
                        .or_default()
                        .push(row);
                    Ok(Some(share.folded.clone()))
                }
                (Ok(None), None) if row.role.is_some() => Err("a role needs a group.".into()),
                (Ok(None), named) => Ok(named),
            };
            match group {
                Err(message) => add_problem(problems, row.number, message),
                Ok(group) => group
                    .into_iter()
                    .for_each(|group| by_group.entry((group, row.login.clone())).or_default().push(row)),
            }
        }

        for (key, rows) in by_group {
            let group = groups.entry(key.0.clone()).or_insert_with(|| {
                let name = rows[0].group.clone().unwrap_or_default();
                self.changes.push(format!("Make the group {name}"));
                self.new_groups.push(name.clone());
                name
            });
            let old = roles.get(&key).copied();
            let new = agreed(&rows, "role in this group", problems, |row| row.role).or(old).unwrap_or_default();
            if old != Some(new) {
                self.changes.push(match old {
                    None => format!("Add {} to {group}: {}", key.1, new.label()),
                    Some(old) => format!("Change {} in {group}: {} → {}", key.1, old.label(), new.label()),
                });
                self.roles.insert(key, new);
            }
        }
        for (key, rows) in by_account {
            let (login, old) = (&key.2, seats.get(&key));
            let Some(share) = agreed(&rows, "share on the same account", problems, |row| row.share.as_ref())
                .filter(|share| Some(*share) != old)
            else {
                continue;
            };
            if shares[share].members_from_scheduler {
                add_problem(
                    problems,
                    rows[0].number,
                    format!("the scheduler keeps the members of {share}, and {login} is not one."),
                );
            }
            if old.is_some() && shares[share].starts_at.is_some_and(|start| start > now) {
                let message =
                    format!("{login} would have no share on this account until {share} starts. Add them then.");
                add_problem(problems, rows[0].number, message);
            }
            self.changes.push(old.map_or(format!("Add {login} to the share {share}"), |old| {
                format!("Move {login} from the share {old} to {share}")
            }));
            self.seats.push((share.clone(), login.clone()));
        }
        Ok(())
    }

    async fn write(&self, db: &mut PgConnection) -> Result<()> {
        let users = self.users.iter().map(|(login, (name, email))| {
            json!({"login": login, "name": name, "email": email, "folded": format!("{login} {name} {email}").to_lowercase()})
        });
        // A link that went to the wrong address must not stay good.
        sqlx::query!(
            "WITH new AS (SELECT * FROM jsonb_to_recordset($1) AS u(login text, name text, email text, folded text)),
                  links AS (DELETE FROM secrets s USING users u JOIN new USING (login) WHERE s.user_id = u.id AND s.kind = 'password_link' AND u.email <> new.email),
                  changed AS (UPDATE users u SET name = new.name, email = new.email, folded = u.cluster_login || ' ' || new.folded FROM new WHERE u.login = new.login),
                  made AS (INSERT INTO groups (name, folded) SELECT * FROM unnest($2::text[], $3::text[]))
             INSERT INTO users (login, cluster_login, name, email, folded)
             SELECT login, login, name, email, folded FROM new WHERE NOT EXISTS (SELECT FROM users WHERE login = new.login)",
            Value::from_iter(users),
            &self.new_groups,
            &self.new_groups.iter().map(|name| name.to_lowercase()).collect_vec(),
        )
        .execute(&mut *db)
        .await?;
        sqlx::query!(
            "INSERT INTO group_members SELECT g.id, u.id, (row ->> 2)::group_role
             FROM jsonb_array_elements($1) row JOIN groups g ON g.folded = row ->> 0 JOIN users u ON u.login = row ->> 1
             ON CONFLICT (group_id, user_id) DO UPDATE SET role = excluded.role",
            Value::from_iter(self.roles.iter().map(|((group, login), role)| json!([group, login, role]))),
        )
        .execute(&mut *db)
        .await?;
        sqlx::query!(
            "WITH new AS (SELECT s.id, s.group_id, s.cluster, s.account, u.id AS user_id
                          FROM jsonb_array_elements($1) row JOIN shares s ON s.name = row ->> 0 JOIN users u ON u.login = row ->> 1),
                  moved AS (DELETE FROM share_members m USING new JOIN shares other USING (cluster, account)
                            WHERE (m.share_id, m.user_id) = (other.id, new.user_id))
             INSERT INTO share_members SELECT id, group_id, user_id FROM new",
            json!(self.seats),
        )
        .execute(db)
        .await?;
        Ok(())
    }
}
