//! The manual's examples work, and its links lead somewhere.

use std::path::{Path, PathBuf};

use berth::config::Config;
use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag};

use crate::support::process::{scratch_folder, shell};
use crate::support::site::SIMULATED;
use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let all = [root(), &root().join("docs")].map(|folder| folder.read_dir().unwrap()).into_iter().flatten();
    all.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|kind| kind == "md")).collect()
}

fn examples(page: &Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(root().join(page)).unwrap();
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

#[test]
fn each_example_of_settings_loads() {
    let (secret, mut loaded) = (tempfile::NamedTempFile::new().unwrap(), 0);
    std::fs::write(&secret, "https://chat.example.edu/a-long-enough-secret").unwrap();
    for (page, example) in
        pages().iter().flat_map(|page| examples(page, "toml").into_iter().map(move |one| (page, one)))
    {
        // Only the secrets, which an example has to keep elsewhere, are replaced.
        let line = |line: &str| match line.split_once(" = { ") {
            Some((key, rest)) if rest.starts_with("file") || rest.starts_with("env") => {
                format!("{key} = {{ file = {:?} }}", secret.path())
            }
            _ => line.to_owned(),
        };
        let around = match example.lines().next().unwrap() {
            "[[cluster.nodes]]" => "[[cluster]]\nname = 'main'\nscheduler = 'slurm'\napply = 'manual'\n",
            "[sign_in]" => "[sign_in.ldap]\nurl = 'ldaps://ldap.example.edu'\nbase = 'dc=edu'\n",
            _ => "",
        };
        if let Err(error) = Config::parse(&format!("{around}{}", example.lines().map(line).join("\n"))) {
            panic!("{}: {error:#}\n{example}", page.display());
        }
        loaded += 1;
    }
    assert!(loaded >= 10, "{loaded}");
}

#[tokio::test]
async fn the_examples_for_the_command_line_and_the_api_run() {
    let site = Site::lab_with(SIMULATED).await;
    site.admin.patch("/shares/students", json!({"name": "vision-students"})).await.ok();
    site.submit_job(4711, "carol", "students");
    site.settle().await;
    let (home, token) = (scratch_folder(), site.student.token.clone().unwrap());
    let script = ["docs/command-line.md", "docs/api.md"].map(|page| examples(Path::new(page), "sh").concat()).concat();
    let script = script.replace("https://berth.example.edu", &site.url).replace("http://127.0.0.1:8080", &site.url);
    let tools = Path::new(env!("CARGO_BIN_EXE_berth")).parent().unwrap().display();
    let line = format!(
        "set -e; export PATH={tools}:$PATH XDG_CONFIG_HOME=$PWD TOKEN={token}; echo '#SBATCH -t 10' >job.sh; echo $TOKEN >typed; exec <typed\n{script}"
    );
    tokio::task::spawn_blocking(move || shell(home.path(), &line)).await.unwrap();
    let filed = site.student.get("/requests").await.ok();
    let kinds = filed["items"].as_array().unwrap().iter().map(|request| &request["kind"]).collect_vec();
    assert_eq!(kinds, ["exception", "boost", "exception", "reservation"]);
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let anchor =
        |heading: &str| heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-").replace(['.', ','], "");
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for event in Parser::new(&text) {
            let Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) = event else {
                continue;
            };
            let (file, wanted) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let leads = link.starts_with("https:") || target.exists() && (wanted.is_empty() || has_heading());
            assert!(leads, "{}: {link}", page.display());
        }
    }
}
