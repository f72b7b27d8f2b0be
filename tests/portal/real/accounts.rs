//! Names, members and outages, on Slurm.

use crate::support::slurm::Slurm;
use crate::support::*;

fn for_an_hour(site: &Site, request: Value) -> Value {
    with(request, json!({"starts_at": null, "ends_at": site.app.now() + chrono::TimeDelta::hours(1)}))
}

fn members(slurm: &Slurm, account: &str) -> String {
    slurm.run(&format!("sacctmgr -nP show assoc where account={account} format=User | sort | xargs"))
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn unusual_logins_work_and_one_with_no_unix_account_holds_up_nobody() {
    let slurm = Slurm::start();
    let add_unix_user = |login, id| {
        slurm.run(&format!(
            "echo {login}:x:{id}:{id}::/mnt/home:/bin/sh >>/etc/passwd; echo {login}:x:{id}: >>/etc/group"
        ))
    };
    add_unix_user("a.b", 43001);
    add_unix_user("a@biology", 43002);
    let site = slurm.lab().await;
    let logins = ["a.b", "a@biology", "carol", "newcomer"];
    for login in ["a.b", "a@biology", "newcomer"] {
        site.admin.post("/users", json!({"login": login, "email": "sample@example.edu"})).await.ok();
    }
    site.admin.patch("/shares/students", json!({"members": logins})).await.ok();
    eventually("they are members", async || members(&slurm, "students").contains("newcomer")).await;

    let id = site.student.file(for_an_hour(&site, with(reservation(1), json!({"users": logins})))).await;
    site.approve(id).await;
    let detail = async || site.student.request(id).await["grant"]["detail"].to_string();
    eventually("only the newcomer is missing", async || detail().await.contains("newcomer")).await;
    for login in ["a.b", "a@biology"] {
        slurm.await_job(&slurm.submit(login, "-p gpu --reservation=berth-1"), "RUNNING").await;
    }
    assert!(detail().await.contains("no Unix account yet"));
    add_unix_user("newcomer", 43003);
    slurm.run("scontrol reconfigure");
    eventually("the newcomer is in too", async || site.student.grant(id).await == "active applied").await;
    slurm.await_job(&slurm.submit("newcomer", "-A students -p gpu --reservation=berth-1"), "RUNNING").await;
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn leavers_are_stopped_and_nobody_is_locked_out_or_killed() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    site.admin.post("/users", json!({"login": "portal", "email": "sample@example.edu"})).await.ok();
    site.admin.patch("/shares/staff", json!({"members": ["alice", "bob", "dave", "portal"]})).await.ok();
    eventually("dave is staff too", async || members(&slurm, "staff").contains("dave")).await;
    let running = slurm.submit("dave", "-A students");
    slurm.await_job(&running, "RUNNING").await;

    site.admin.patch("/shares/staff", json!({"members": ["alice", "bob", "dave"]})).await.ok();
    site.admin.patch("/shares/students", json!({"members": []})).await.ok();
    eventually("the removal waits for the job", async || {
        json!(site.differences().await).to_string().contains("active")
    })
    .await;
    for login in ["carol", "dave"] {
        assert!(slurm.try_submit(login, "-A students").unwrap_err().contains("SubmitJob"));
    }
    assert_eq!(slurm.job(&running), "RUNNING None");

    slurm.run(&format!("scancel {running}"));
    eventually("dave is out", async || members(&slurm, "students") == "carol").await;
    assert_eq!(slurm.run("sacctmgr -nP show user dave format=DefaultAccount"), "staff");
    assert_eq!(members(&slurm, "staff"), "alice bob dave portal");
    slurm.submit("portal", "");
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn a_hung_accounting_daemon_delays_only_its_own_work() {
    let slurm = Slurm::start();
    let site = slurm.lab().await;
    slurm.run("kill -STOP $(cat /mnt/state/slurmdbd.pid)");
    let raise = site.student.file(for_an_hour(&site, exception(20))).await;
    let nodes = site.student.file(for_an_hour(&site, reservation(1))).await;
    site.approve(raise).await;
    site.approve(nodes).await;
    eventually("the reservation is made", async || site.student.grant(nodes).await == "active applied").await;
    assert_ne!(site.student.page(&format!("/requests/{raise}")).await.text(".titled .badge"), "In force");

    slurm.run("kill -CONT $(cat /mnt/state/slurmdbd.pid)");
    eventually("the limit is raised", async || site.student.grant(raise).await == "active applied").await;
    assert_eq!(slurm.limits("account=students"), "gres/gpu=20");
}
