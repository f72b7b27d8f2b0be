//! The binary as `cargo install` makes it.

use std::process::Command;

use crate::support::process::{Process, scratch_folder, shell};
use crate::support::*;

#[tokio::test]
#[ignore = "builds Berth twice, from what is committed"]
async fn a_binary_installed_from_git_or_from_the_package_runs_the_demo_anywhere() {
    let (source, target) =
        (env!("CARGO_MANIFEST_DIR"), std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("installing"));
    // With none of the settings that `cargo test` passes on from `.cargo/config.toml`.
    let cargo = format!("env -u SQLX_OFFLINE CARGO_TARGET_DIR={} {} -q", target.display(), env!("CARGO"));
    let install = format!("{cargo} install --locked --debug --root .");
    for line in [
        format!("{install} --git file://{source}"),
        format!(
            "git clone -q {source} clone && (cd clone && {cargo} package --no-verify) && tar xf {}/package/berth-*.crate && {install} --path berth-*",
            target.display()
        ),
    ] {
        let folder = scratch_folder();
        shell(folder.path(), &format!("{line} && rm -rf clone berth-*"));
        let (_demo, printed) =
            Process::portal(Command::new(folder.path().join("bin/berth")).arg("demo").current_dir("/"));
        let visitor = Client::anonymous(&printed[0]);
        let home = visitor.signed_in_by(&visitor.submit("/demo/sign-in/admin", &[]).await).page("/").await;
        assert!(home.text("main").contains("Waiting for you"));
        assert_eq!(
            visitor.page(&home.attributes("link[rel=stylesheet]", "href")[0]).await.header("content-type"),
            "text/css"
        );
    }
}
