//! People's text stays text, wherever it is typed and wherever it comes out.

use itertools::Itertools;
use mail_parser::MessageParser;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use reqwest::Method;

use crate::roles::{Fixture, Row, Snapshot, rows};
use crate::support::*;

/// Each would leave the word `planted` as an element, attribute, header, property, formula or command.
const PIECES: [&str; 20] = [
    "<planted>",
    "\"><planted a=\"",
    "' planted='",
    "\" planted=\"",
    "</textarea></title></text></svg><planted>",
    "\r\nPlanted: yes\r\n",
    "\nEND:VEVENT\nPLANTED:yes\n",
    "\rPLANTED:yes",
    "=planted()",
    "\t@planted",
    "\",=planted(),\"",
    "'); DELETE FROM users; -- planted",
    "%_\\':* & !planted",
    "$(planted) `planted`; planted",
    " --planted=yes",
    "{{ planted }}",
    "\u{1b}[2Jplanted",
    "\u{202e}\u{2028}planted",
    "\0",
    "Ünï😀ß",
];

fn awkward(random: &mut StdRng) -> String {
    let count = random.random_range(1..4);
    PIECES.sample(random, count).copied().collect()
}

/// Each field of a row's address and body in turn, with `text` in its place.
fn variants(row: &Row, fixture: &Fixture, mut text: impl FnMut() -> String) -> Vec<(String, String)> {
    let (address, body) = (row.address(fixture), fixture.fill(row.body));
    let encoded = |text: String| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let mut in_each = |whole: &str, before: char, after: &[char]| {
        let replaced = whole.match_indices(before).map(|(at, _)| {
            format!(
                "{}{}{}",
                &whole[..=at],
                encoded(text()),
                whole[at + 1..].find(after).map_or("", |end| &whole[at + 1 + end..])
            )
        });
        replaced.collect_vec()
    };
    let parameters = row.target.split('/').skip(1).map(|part| part.starts_with('{'));
    let paths = in_each(&address, '/', &['/', '?'])
        .into_iter()
        .zip(parameters)
        .filter_map(|(path, is_one)| is_one.then_some(path))
        .collect_vec();
    let mut all =
        paths.into_iter().chain(in_each(&address, '=', &['&'])).map(|address| (address, body.clone())).collect_vec();
    let bodies = match serde_json::from_str::<serde_json::Map<_, _>>(&body) {
        Ok(fields) => fields
            .iter()
            .map(|(name, old)| {
                with(json!(fields), json!({name: if old.is_array() { json!([text()]) } else { json!(text()) }}))
                    .to_string()
            })
            .collect(),
        Err(_) => in_each(&body, '=', &['&']),
    };
    all.extend(bodies.into_iter().map(|body| (address.clone(), body)));
    all
}

#[track_caller]
fn assert_stays_text(reply: &Reply, place: impl std::fmt::Debug) {
    let is_escaped = match reply.header("content-type").split(';').next().unwrap() {
        "text/html" => reply.attributes("[planted]", "planted").is_empty() && !reply.body.contains("<planted"),
        "text/calendar" => has_no_planted_line(&reply.body),
        "text/csv" => {
            let cells =
                csv::Reader::from_reader(reply.body.as_bytes()).into_records().map(Result::unwrap).collect_vec();
            cells
                .iter()
                .flatten()
                .all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok())
        }
        _ => true,
    };
    assert!(
        is_escaped && reply.status < 500 && reply.header("planted").is_empty(),
        "{place:?}: {} {}",
        reply.status,
        reply.body
    );
}

fn has_no_planted_line(text: &str) -> bool {
    text.split(['\r', '\n']).all(|line| !line.to_lowercase().starts_with("planted:"))
}

#[tokio::test]
async fn no_field_of_any_route_takes_text_for_more_than_text() {
    let (fixture, mut random) = (Fixture::new().await, StdRng::seed_from_u64(setting("BERTH_TEST_SEED", 0)));
    let snapshot = Snapshot::take(&fixture.site.app.db).await;
    for row in rows() {
        let (_, client) = fixture
            .roles
            .iter()
            .rfind(|(role, _)| *role != 'r' && row.who.contains(*role))
            .unwrap_or(&fixture.roles[9]);
        for (address, body) in (0..2).flat_map(|_| variants(&row, &fixture, || awkward(&mut random))).collect_vec() {
            let reply = Reply::to(row.request(client, &address, body.clone())).await;
            assert_stays_text(&reply, (&address, &body));
            if row.method != Method::GET && reply.status < 400 {
                snapshot.restore().await;
            }
        }
    }
}

/// Stores `text` in every field that keeps people's words, and has the scheduler, the mail and the calendar follow.
async fn plant(site: &Site, mut text: impl FnMut() -> String) {
    let (admin, carol) = (&site.admin, &site.student);
    for login in ["carol", "ada"] {
        admin.patch(&format!("/users/{login}"), json!({"name": text()})).await.ok();
    }
    for request in [with(reservation(1), json!({"partition": "cpu"})), boost(), exception(24)] {
        let id = carol.file(with(request, json!({"reason": text()}))).await;
        carol.act(id, "comments", json!({"text": text()})).await.ok();
        site.approve(id).await;
    }
    Reply::to(carol.call(Method::POST, "/requests/1/attachments").query(&[("name", text() + ".txt")]).body("x"))
        .await
        .ok();
    for id in [1, 2, 3, 6] {
        carol
            .patch(
                &format!("/requests/{id}"),
                json!({"revision": carol.request(id).await["revision"], "reason": text()}),
            )
            .await
            .ok();
    }
    carol.post("/tokens", json!({"label": text()})).await.ok();
    site.outsider.post("/joining", json!({"group": "Lab", "reason": text()})).await.ok();
    admin.post("/groups", json!({"name": format!("G{:.50}", text().replace('/', ""))})).await.ok();
    admin.patch("/maintenance/1", json!({"reason": text()})).await.ok();
    admin.post("/users/carol/violations", json!({"note": text()})).await.ok();
    admin.post("/clusters/main/jobs/3/orders", json!({"action": "hold", "reason": text()})).await.ok();
    site.cluster().jobs.iter_mut().for_each(|job| job.name = text());
    site.settle().await;
}

#[tokio::test]
async fn stored_text_stays_text_in_pages_charts_mail_calendars_tables_and_commands() {
    for round in 0..3 {
        let (fixture, mut random) =
            (Fixture::new().await, StdRng::seed_from_u64(setting("BERTH_TEST_SEED", 0) + round));
        let (site, mut shown) = (&fixture.site, String::new());
        let mut pieces = PIECES.into_iter().filter(|piece| *piece != "\0").cycle().skip(7 * round as usize);
        plant(site, || {
            format!("{}{}", pieces.next().unwrap(), awkward(&mut random).replace('\0', "")).chars().take(110).collect()
        })
        .await;
        assert!(site.take_commands().iter().all(|command| !command.to_lowercase().contains("planted")));

        for (row, client) in rows()
            .filter(|row| row.method == Method::GET)
            .collect_vec()
            .iter()
            .cartesian_product([&site.admin, &site.student])
        {
            let reply = Reply::to(row.request(client, &row.address(&fixture), String::new())).await;
            assert_stays_text(&reply, row);
            shown += &reply.body;
        }
        let feed = site.student.post("/feeds", json!({"cluster": "main"})).await.ok();
        assert_stays_text(
            &site.anonymous().page(feed["url"].as_str().unwrap().trim_start_matches(&site.url)).await,
            "the feed",
        );
        assert!(shown.matches("planted").count() > 100);

        let letters: Vec<(String, sqlx::types::Json<berth::notify::Letter>)> =
            sqlx::query_as("SELECT name, letter FROM outbox").fetch_all(&site.app.db).await.unwrap();
        for (name, letter) in letters {
            let to = lettre::message::Mailbox::new(Some(name), "to@example.edu".parse().unwrap());
            let sent = berth::notify::message::build(
                &site.app.config.site,
                &"berth@example.edu".parse().unwrap(),
                to,
                "1",
                &letter,
            )
            .unwrap()
            .formatted();
            let mail = MessageParser::new().parse(&sent).unwrap();
            assert!(
                !mail.headers().contains("planted")
                    && mail.to().unwrap().iter().count() == 1
                    && !mail.body_html(0).unwrap().contains("<planted")
            );
            assert!(mail.attachments().all(|part| has_no_planted_line(&part.text().unwrap())));
        }
    }
}

#[tokio::test]
async fn text_forges_no_line_of_the_log() {
    let (site, folder) = (Site::lab().await, process::scratch_folder());
    let (mut command, path) = (process::berth(), folder.path().join("log"));
    command
        .arg("serve")
        .env("DATABASE_URL", site.database_url())
        .env("BERTH_LOG", "berth=debug")
        .stderr(std::fs::File::create(&path).unwrap());
    let (portal, printed) = process::Process::portal(&mut command);
    let mut visitor = Client::anonymous(&printed[0]);
    visitor.token.clone_from(&site.admin.token);
    for piece in PIECES {
        visitor.submit("/sign-in", &[("login", piece), ("password", piece)]).await;
        Reply::to(visitor.call(Method::GET, "/requests").query(&[("q", piece)])).await;
        visitor.post("/groups", json!({"name": piece})).await;
    }
    portal.stop();
    let log = std::fs::read_to_string(path).unwrap();
    assert!(log.lines().count() >= 3 * PIECES.len() && !log.to_lowercase().contains("planted"), "{log}");
}
