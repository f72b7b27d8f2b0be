//! Several portals on one database.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::support::process::scratch_folder;
use crate::support::*;

#[tokio::test]
async fn one_process_works_a_cluster_and_another_takes_over_from_a_frozen_or_dead_one() {
    let (site, tools) = (Site::real("").await, scratch_folder());
    // It notes which process called it, and fails.
    let (tool, callers) = (tools.path().join("scontrol"), tools.path().join("callers"));
    std::fs::write(&tool, format!("#!/bin/sh\necho $PPID >> {}\nexit 1\n", callers.display())).unwrap();
    std::fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)).unwrap();
    let settings = format!(
        "[[cluster]]\nname = 'main'\nscheduler = 'slurm'\napply = 'automatic'\nbin_dir = '{}'\n",
        tools.path().display()
    );
    let last_callers = || std::fs::read_to_string(&callers).unwrap_or_default();
    let takes_over =
        async |id: u32| eventually("it works the cluster", async || last_callers().ends_with(&format!("{id}\n"))).await;

    let (first, _) = site.process(&settings, None);
    takes_over(first.id()).await;
    let (second, mut portal) = site.process(&settings, None);
    portal.session.clone_from(&site.student.session);
    assert_eq!(portal.page("/account").await.status, 200);
    let so_far = last_callers().len();
    eventually("the first has gone on", async || last_callers().len() > so_far).await;
    assert!(last_callers().lines().all(|id| id == first.id().to_string()));

    first.signal(Signal::SIGSTOP);
    takes_over(second.id()).await;
    first.signal(Signal::SIGCONT);
    second.signal(Signal::SIGKILL);
    takes_over(first.id()).await;
    assert!(first.stop().success());
}
