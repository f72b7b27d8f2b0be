//! Every page and mail, with no, typical and very long content.

use std::collections::{BTreeSet, VecDeque};

use itertools::Itertools;
use reqwest::Method;

use super::inspection::Inspector;
use crate::roles::{Fixture, rows};
use crate::support::process::{Process, berth};
use crate::support::site::SIMULATED;
use crate::support::smtp::Smtp;
use crate::support::*;

fn is_page(reply: &Reply) -> bool {
    reply.status == 200 && reply.header("content-type").starts_with("text/html")
}

/// The addresses that differ only in names and numbers have one shape.
fn shape(address: &str) -> String {
    let parts = address.split(['?', '#']).next().unwrap().split('/').collect_vec();
    let is_name = |at: usize| at > 0 && ["shares", "groups", "users", "conduct", "members"].contains(&parts[at - 1]);
    let is_number = |part: &str| part.starts_with(|c: char| c.is_ascii_digit());
    parts.iter().enumerate().map(|(at, part)| if is_name(at) || is_number(part) { "*" } else { part }).join("/")
}

/// One page of each shape that the links from `starts` lead to, and that is not in `seen`.
async fn follow_links(inspector: &mut Inspector, person: &Client, starts: &[&str], seen: &mut BTreeSet<String>) {
    let mut waiting: VecDeque<String> = starts.iter().map(|start| start.to_string()).collect();
    seen.extend(starts.iter().map(|start| shape(start)));
    while let Some(path) = waiting.pop_front() {
        let page = person.page(&path).await;
        if is_page(&page) {
            waiting.extend(page.attributes("a[href^='/']", "href").into_iter().filter(|link| seen.insert(shape(link))));
            inspector.visit(person, &path).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs Chromium and axe-core"]
async fn of_a_new_site() {
    let site = Site::simulated("").await;
    let (mut inspector, seen) = (Inspector::start("empty", &site.url).await, &mut BTreeSet::new());
    follow_links(&mut inspector, &site.admin, &["/"], seen).await;
    follow_links(&mut inspector, &site.student, &["/", "/shares", "/groups", "/requests/new/boost"], seen).await;
    follow_links(&mut inspector, &site.anonymous(), &["/sign-in"], seen).await;
    inspector.visit(&site.student, "/nowhere").await;

    let data = process::scratch_folder();
    let (_portal, printed) = Process::portal(berth().arg("serve").env("BERTH_DATA", data.path()));
    inspector.browser.go_to(&printed[0]).await;
    inspector.inspect("/setup").await;
    inspector.finish(35);
}

#[tokio::test]
#[ignore = "needs Chromium and axe-core"]
async fn of_the_demo() {
    let (_demo, printed) = Process::portal(berth().args(["demo", "--requests", "1000"]));
    let (visitor, mut inspector) = (Client::anonymous(&printed[0]), Inspector::start("typical", &printed[0]).await);
    let person = async |role| visitor.signed_in_by(&visitor.submit(&format!("/demo/sign-in/{role}"), &[]).await);
    let (researcher, admin, seen) = (person("researcher").await, person("admin").await, &mut BTreeSet::new());
    follow_links(&mut inspector, &researcher, &["/", "/calendar?range=quarter"], seen).await;
    follow_links(&mut inspector, &admin, &["/", "/requests", "/calendar", "/reports"], seen).await;
    // The last of the requests are the hand-made ones, one in each state.
    for id in 987..1000 {
        inspector.visit(&admin, &format!("/requests/{id}")).await;
    }
    inspector.finish(60);
}

/// As long as each may be, and with no place to break.
async fn lengthen(site: &Site) {
    let (name, share) = ("Sample".repeat(20), "share".repeat(12));
    for login in ["carol", "alice", "ada", "hal"] {
        site.admin
            .patch(&format!("/users/{login}"), json!({"name": name, "email": format!("{login}@{share}.example.edu")}))
            .await
            .ok();
    }
    site.admin.post("/groups", json!({"name": name})).await.ok();
    let new = json!({"name": share, "group": name, "cluster": "main", "members": ["carol"], "ceiling": {"cores": 100_000_000}});
    site.admin.post("/shares", new).await.ok();
    site.settle().await;
    site.grant(with(boost(), json!({"share": share, "reason": name.repeat(80)}))).await;
    let id =
        site.student.file(with(reservation(1), json!({"share": share, "reason": format!("{name} ").repeat(80)}))).await;
    site.student.act(1, "comments", json!({"text": name.repeat(80)})).await.ok();
    site.student.send(&format!("/requests/{id}/attachments?name={name}"), "A plan").await.ok();
    site.student.post("/tokens", json!({"label": name})).await.ok();
    site.cluster().jobs.iter_mut().for_each(|job| job.name.clone_from(&name));
    site.settle().await;
}

#[tokio::test]
#[ignore = "needs Chromium and axe-core"]
async fn in_the_table_of_routes_with_very_long_content() {
    let fixture = Fixture::new().await;
    let (site, mut inspector) = (&fixture.site, Inspector::start("long", &fixture.site.url).await);
    lengthen(site).await;
    for row in rows().filter(|row| row.method == Method::GET && !row.is_api()) {
        let (person, path) = (if row.who.contains('m') { &site.student } else { &site.admin }, row.address(&fixture));
        if is_page(&person.page(&path).await) {
            inspector.visit(person, &path).await;
        }
    }
    let (share, group) = (format!("/shares/{}", "share".repeat(12)), format!("/groups/{}", "Sample".repeat(20)));
    for path in ["/", "/review", "/joining", "/review/stand-ins", "/requests/9", &share, &group] {
        inspector.visit(&site.admin, path).await;
    }
    for (path, clicks, words) in [
        ("/requests/new/reservation", &["File the request"][..], "There is a problem"),
        ("/review", &["Tick all", "Decide on the ticked"], "Decide together"),
        ("/admin/maintenance/1", &["See who is hit"], "hits"),
    ] {
        inspector.browser.open(&site.admin, path).await;
        for click in clicks {
            inspector.browser.click(click).await;
        }
        inspector.browser.sees("main", words).await;
        inspector.inspect(&format!("{path} sent")).await;
    }
    inspector.finish(65);
}

#[tokio::test]
#[ignore = "needs Chromium, axe-core and aiosmtpd"]
async fn in_the_mail() {
    let port = process::free_port();
    let (smtp, mut site) = (Smtp::start(port).await, Site::lab_with(&(smtp::settings(port) + SIMULATED)).await);
    site.admin.post("/users/carol/invite", json!({})).await.ok();
    let id = site.grant(with(reservation(1), json!({"reason": "Sample".repeat(200)}))).await;
    site.student.act(id, "end", json!({})).await.ok();
    let id = site.student.file(exception(20)).await;
    site.supervisor.act(id, "return", json!({"revision": 1, "note": "Which thesis?\nAnd when is it due?"})).await.ok();
    site.admin.post("/users/dave/restriction", json!({"ends_at": "2027-03-20", "reason": "Mining"})).await.ok();
    site.start_workers().await;
    eventually("the last has come", async || {
        smtp.received().iter().any(|mail| mail.subject().unwrap().contains("restricted"))
    })
    .await;

    let (mut inspector, file) = (Inspector::start("mail", &site.url).await, process::scratch_folder());
    for mail in smtp.received().iter().unique_by(|mail| mail.subject()) {
        let path = file.path().join("mail.html");
        std::fs::write(&path, &*mail.body_html(0).unwrap()).unwrap();
        inspector.browser.go_to(&format!("file://{}", path.display())).await;
        inspector.inspect(mail.subject().unwrap()).await;
    }
    inspector.finish(8);
}
