//! The binary as a client on a login node.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::process::{berth, scratch_folder};
use crate::support::*;

/// The exit status, and all that it printed.
async fn run(home: &Path, line: &str, input: &str) -> (i32, String) {
    std::fs::write(home.join("input"), input).unwrap();
    let mut command = berth();
    command.args(shlex::split(line).unwrap()).current_dir(home).env("XDG_CONFIG_HOME", home);
    command.stdin(std::fs::File::open(home.join("input")).unwrap());
    let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

struct Shell(tempfile::TempDir);

impl Shell {
    async fn of(site: &Site, person: &Client) -> Self {
        let home = scratch_folder();
        let (status, said) = run(home.path(), &format!("login {}", site.url), person.token.as_ref().unwrap()).await;
        assert!(status == 0 && said.starts_with("Signed in as"), "{said}");
        Self(home)
    }

    async fn says(&self, line: &str, status: i32, words: &str) -> String {
        let (own, said) = run(self.0.path(), line, "").await;
        assert!(own == status && said.contains(words), "{line}: {own}\n{said}");
        said
    }
}

#[tokio::test]
async fn a_request_is_filed_approved_and_ended_from_a_shell() {
    let site = Site::lab().await;
    let (carol, ada) = (Shell::of(&site, &site.student).await, Shell::of(&site, &site.admin).await);
    carol
        .says("slots --partition gpu --nodes 2 --hours 4 --after 2027-03-02T09:00", 0, "Tue 2 Mar 2027, 13:00 CET")
        .await;
    let ask = "request reservation --share students --reason Thesis --partition gpu --nodes 4 --from 2027-03-02T09:00 --until 2027-03-02";
    carol.says(&format!("{ask} --dry-run"), 0, "gpu[01-04]").await;
    carol.says("list", 0, "No requests.").await;
    carol.says(ask, 0, "awaiting admin").await;
    carol.says("approve 1 --revision 1", 3, "berth: ").await;
    ada.says("list --review", 0, "4 nodes in gpu").await;
    ada.says("approve 1", 1, "pass --revision").await;
    ada.says("approve 1 --revision 7", 5, "berth: ").await;
    ada.says("approve 1 --revision 1", 0, "scheduled, being applied").await;
    site.settle().await;
    carol.says("show 1", 0, "Tue 2 Mar 2027, 09:00 CET").await;
    carol.says("show 1", 0, "Submit jobs with: sbatch").await;
    let shown: Value = serde_json::from_str(&carol.says("show 1 --json", 0, "").await).unwrap();
    assert_eq!(shown, site.student.request(1).await);
    carol.says(ask, 5, "Or: ").await;
    carol.says("end 1", 0, "ended").await;
    carol.says("show 99", 4, "berth: ").await;

    let common = "--share students --reason Thesis --until 2027-03-09";
    carol.says(&format!("request exception {common} --gpus 2"), 6, "above the present 14 GPUs").await;
    carol.says("request boost --share students --reason Thesis --until 2020-03-09", 6, "--until: ").await;
    carol.says(&format!("request exception {common} --gpus 20"), 0, "awaiting supervisor").await;
    carol.says(&format!("request boost {common}"), 0, "awaiting").await;
    assert_eq!(carol.says("list --limit 2", 0, "There are more").await.lines().count(), 4);
    ada.says("comment 3 'Which report?'", 0, "Commented on #3").await;
    ada.says("return 3 --revision 1 --note 'Say more'", 0, "ada: Say more").await;
    carol.says("withdraw 3", 0, "withdrawn").await;
    Shell::of(&site, &site.supervisor).await.says("reject 2 --revision 1 --note No", 0, "rejected").await;
}

#[tokio::test]
async fn a_job_is_explained_and_a_script_is_checked() {
    let site = Site::lab().await;
    site.submit_job(7, "carol", "students");
    site.settle().await;
    let carol = Shell::of(&site, &site.student).await;
    let explanation = site.student.get("/clusters/main/jobs/7").await.ok()["explanation"].clone();
    carol.says("why 7", 0, explanation.as_str().unwrap()).await;
    for (time, status, words) in [("10", 0, "It fits."), ("30-0", 6, "#SBATCH --time=7-00:00:00")] {
        std::fs::write(carol.0.path().join("job.sh"), format!("#SBATCH -A students -t {time}\r\nrun\r\n")).unwrap();
        carol.says("check job.sh", status, words).await;
    }
    carol.says("completions bash", 0, "--per-member").await;
}

#[tokio::test]
async fn a_token_stays_private_and_is_revoked_on_leaving() {
    let site = Site::lab().await;
    let carol = Shell::of(&site, &site.student).await;
    assert_eq!(carol.0.path().join("berth/login.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    carol.says("login http://berth.example.edu", 1, "must be https").await;
    carol.says("logout", 0, "Signed out.").await;
    carol.says("list", 3, "berth login").await;
    assert_eq!(site.student.get("/me").await.status, 401);
}

#[tokio::test]
async fn at_a_terminal_an_approver_is_shown_the_request_and_asked() {
    let site = Site::lab().await;
    let (id, ada) = (site.student.file(reservation(2)).await, Shell::of(&site, &site.admin).await);
    for (answer, state) in [("", "awaiting_admin"), ("y", "approved")] {
        let line = format!(
            "echo {answer} | XDG_CONFIG_HOME=$PWD script -qc '{} approve {id}' typed",
            env!("CARGO_BIN_EXE_berth")
        );
        let home = ada.0.path().to_owned();
        tokio::task::spawn_blocking(move || process::shell(&home, &line)).await.unwrap();
        let shown = std::fs::read_to_string(ada.0.path().join("typed")).unwrap();
        assert!(shown.contains("gpu[01-02]") && shown.contains("Approve it? [y/N]"), "{shown}");
        assert_eq!(site.admin.request(id).await["state"], state);
    }
}
