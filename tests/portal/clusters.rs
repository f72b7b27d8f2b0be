//! Several clusters in one portal.

use std::os::unix::fs::PermissionsExt;

use berth::app::App;
use berth::config::Config;
use berth::scheduler;

use crate::support::*;

#[tokio::test]
async fn each_share_has_its_own_schedulers_commands_and_nodes() {
    let site =
        Site::simulated(&format!("{}{}", site::SIMULATED, site::SIMULATED_PBS.replace("'main'", "'other'"))).await;
    site.add_groups().await;
    let share = |name, cluster| json!({"name": name, "cluster": cluster, "account": "students", "group": "Lab", "members": ["carol"]});
    site.admin.post("/shares", share("nowhere", json!(null))).await.invalid("cluster", "main and other");
    site.admin.post("/shares", share("students", json!("main"))).await.ok();
    site.admin.post("/shares", share("far", json!("other"))).await.ok();
    site.settle().await;
    for (share, line) in [
        ("students", "sbatch --account=students --partition=gpu --reservation=berth-1"),
        ("far", "qsub -W group_list=students -q R1"),
    ] {
        let id = site.grant(with(reservation(4), json!({"share": share}))).await;
        assert!(site.student.page(&format!("/requests/{id}")).await.text("#standing").contains(line), "{share}");
    }
    let priority = site.student.page("/queue/priority").await.text("main");
    assert!(priority.contains("sbatch --nice") && priority.contains("qsub -p"));
}

#[tokio::test]
async fn clusters_that_hang_or_are_down_hold_up_no_other() {
    let folder = process::scratch_folder();
    for tool in ["qmgr", "scontrol"] {
        std::fs::write(folder.path().join(tool), "#!/bin/sh\nexec sleep 600\n").unwrap();
        std::fs::set_permissions(folder.path().join(tool), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let other = |(name, scheduler, bin_dir): (&str, &str, &str)| {
        format!(
            "[[cluster]]\nname = '{name}'\nscheduler = '{scheduler}'\nbin_dir = '{bin_dir}'\napply = 'automatic'\ncommand_timeout_seconds = 600\n"
        )
    };
    let hung = folder.path().to_str().unwrap();
    let others =
        [("a", "pbs", hung), ("b", "slurm", hung), ("c", "pbs", hung), ("down", "pbs", "/gone")].map(other).concat();
    let mut site = Site::lab().await.restarted_with(&(others + site::SIMULATED)).await;
    site.start_workers().await;
    let id = site.student.file(exception(20)).await;
    site.approve(id).await;
    eventually("the grant is in force", async || site.student.grant(id).await == "active applied").await;
    eventually_at(&site.admin, "/clusters/down", |cluster| {
        cluster["lanes"][0]["error"].as_str().is_some_and(|said| said.contains("/gone/qmgr"))
    })
    .await;
    assert_eq!(site.admin.get("/clusters/a").await.ok()["lanes"], json!([]));
    for page in ["/", "/admin", "/queue", "/calendar", "/policy", "/queue/priority"] {
        assert_eq!(site.admin.page(page).await.status, 200, "{page}");
    }
}

#[tokio::test]
async fn settings_that_do_not_fit_the_scheduler_or_ssh_are_refused_at_start_up() {
    let site = Site::lab().await;
    for (cluster, setting, words) in [
        (site::SIMULATED, "per_person = { jobs = 10 }", "needs qos"),
        (site::SIMULATED, "boost_resource = 'x'", "for PBS"),
        (site::SIMULATED_PBS, "per_person = { jobs = 10, qos = 'normal' }", "PBS has no QOS"),
        (site::SIMULATED_PBS, "boost_with = 'nice'", "for Slurm"),
        (site::SIMULATED_PBS, "start_lead_seconds = 61", "above 60"),
        (site::SIMULATED, "ssh = { host = '-oProxyCommand=x', user = 'berth' }", "host name or an address"),
        (site::SIMULATED, "ssh = { host = 'berth@login', user = 'berth' }", "settings of their own"),
        (site::SIMULATED, "ssh = { host = 'login', user = 'berth', identity_file = '~/key' }", "full path"),
    ] {
        let start = async {
            anyhow::Ok(
                App::new(
                    site.app.db.clone(),
                    site.app.clock.clone(),
                    Config::parse(&format!("{cluster}{setting}"))?,
                    scheduler::connect,
                )
                .await?,
            )
        };
        let refusal = format!("{:#}", start.await.err().expect(setting));
        assert!(refusal.contains(words) && refusal.contains("in the cluster main"), "{setting}: {refusal}");
    }
}
