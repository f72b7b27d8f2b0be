//! The binary, with nothing set up for it.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Output;

use crate::support::process::{Process, berth, scratch_folder};
use crate::support::*;

fn run(data: &Path, line: &str) -> Output {
    berth().env("BERTH_DATA", data).args(line.split(' ')).output().unwrap()
}

#[tokio::test]
async fn a_first_run_sets_up_an_admin_who_outlives_a_kill() {
    let data = scratch_folder();
    let serve = || Process::portal(berth().arg("serve").env("BERTH_DATA", data.path()));
    let (portal, printed) = serve();
    let (visitor, link) = (Client::anonymous(&printed[1]), printed[0].trim_start_matches(&printed[1]));
    let form = [("login", "ada"), ("email", "ada@example.edu"), ("password", "correct horse battery")];
    let admin = visitor.signed_in_by(&visitor.submit(link, &form).await);
    assert!(admin.page("/").await.text("main").contains("Set up your site"));
    assert_eq!(visitor.page(link).await.status, 403);
    assert!(run(data.path(), "user add bob --email bob@example.edu").status.success());

    drop(portal);
    eventually("PostgreSQL has stopped too", async || !data.path().join("postgres/postmaster.pid").exists()).await;
    let token = String::from_utf8(run(data.path(), "token create ada").stdout).unwrap();
    let (_portal, printed) = serve();
    let [url] = &printed[..] else { panic!("a second set-up link: {printed:?}") };
    let mut script = Client::anonymous(url);
    script.token = token.strip_suffix('\n').map(str::to_owned);
    assert_eq!(script.get("/users").await.ok()["items"][1]["login"], "bob");
}

#[test]
fn a_mistake_is_named_and_fails_the_command() {
    let data = scratch_folder();
    let settings = data.path().join("berth.toml");
    std::fs::write(&settings, "[site]\nnmae = 'x'\n").unwrap();
    for (line, words) in [
        ("token create nobody", "nobody has the login nobody"),
        ("undo", "this database has no users"),
        ("user add a,b --email a@example.edu", "cannot contain “,”"),
        ("demo --listen 0.0.0.0:0", "127.0.0.1 or ::1 only"),
        (&format!("serve --listen 127.0.0.1:0 --config {}", settings.display()), "line 2"),
    ] {
        let output = run(data.path(), line);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output.stdout.is_empty() && said.contains(words), "{line}: {said}");
    }
}

#[tokio::test]
async fn every_link_in_the_demo_opens_for_every_role() {
    let (_demo, printed) = Process::portal(berth().arg("demo"));
    let visitor = Client::anonymous(&printed[0]);
    for role in ["researcher", "supervisor", "admin"] {
        let person = visitor.signed_in_by(&visitor.submit(&format!("/demo/sign-in/{role}"), &[]).await);
        let (mut seen, mut waiting) = (BTreeSet::new(), vec!["/".to_owned()]);
        while let Some(path) = waiting.pop() {
            let page = person.page(&path).await;
            let is_marked = page.text(".demo strong") == "Demo." || path.contains("/export");
            assert_eq!((page.status, is_marked), (200, true), "{role} at {path}");
            // The calendar has no last page, so only the links of its first are followed.
            let links = page.attributes("a[href^='/']", "href").into_iter().filter(|_| !path.starts_with("/calendar?"));
            waiting.extend(links.filter(|link| seen.insert(link.clone())));
        }
        assert!(seen.len() > 20, "{role} reaches {seen:?}");
    }
}

#[tokio::test]
async fn a_large_demo_has_the_size_asked_for() {
    let (_demo, printed) = Process::portal(berth().args(["demo", "--requests", "1000"]));
    let visitor = Client::anonymous(&printed[0]);
    let admin = visitor.signed_in_by(&visitor.submit("/demo/sign-in/admin", &[]).await);
    assert_eq!(admin.page("/requests/1001").await.status, 404);
    assert_eq!(admin.page("/requests/999").await.status, 200);
    assert_eq!(admin.page("/groups").await.attributes(".rows a", "href").len(), 10);
}
