//! A scheduler with fewer abilities: accounts that are Unix groups, and reservations that running jobs cannot leave.

use berth::values::{JobId, Resource};

use crate::support::*;

/// The lab, once a person has made its groups.
async fn lab() -> Site {
    let site = Site::simulated(site::SIMULATED_PBS).await;
    site.add_flat_lab("main").await;
    site.settle().await;
    assert_eq!(
        site.tasks().await[2]["commands"],
        json!(["groupadd students", "gpasswd -a carol students; gpasswd -a dave students"])
    );
    do_tasks(&site).await;
    site.take_commands();
    site
}

async fn do_tasks(site: &Site) {
    let tasks: Vec<sqlx::types::Json<Vec<berth::scheduler::Step>>> =
        sqlx::query_scalar("SELECT steps FROM tasks ORDER BY id").fetch_all(&site.app.db).await.unwrap();
    tasks.into_iter().flat_map(|steps| steps.0).for_each(|step| site.cluster().apply(step, site.app.now()).unwrap());
    site.settle().await;
    assert_eq!(site.tasks().await, Vec::<Value>::new());
}

fn cores_of(site: &Site, login: &str) -> Option<u64> {
    site.cluster().account("root").unwrap().members[login][0].limits.get(&Resource::Cores)
}

#[tokio::test]
async fn a_share_is_refused_what_a_unix_group_cannot_have() {
    let site = lab().await;
    for (field, change, words) in [
        ("parent", json!({"parent": "staff"}), "cannot be nested"),
        ("qos", json!({"qos": "students"}), "has no QOS"),
        ("priority_factor", json!({"priority_factor": 0.2}), "has no priority factor"),
        ("ceiling.gpu_types.pro_6000", json!({"ceiling": {"gpu_types": {"pro_6000": 1}}}), "one type of GPU"),
    ] {
        site.admin.patch("/shares/students", change).await.invalid(field, words);
    }
    site.admin.patch("/shares/students", json!({"fair_share": 20, "members": ["carol"]})).await.ok();
    site.settle().await;
    assert_eq!(
        (site.take_commands(), &site.tasks().await[0]["commands"]),
        (vec![], &json!(["gpasswd -d dave students"]))
    );
    assert!(site.auditor.page("/admin/clusters/main/weights").await.body.ends_with("\nstudents\t102\troot\t20\n"));
    assert_eq!(site.student.get("/clusters/main/weights").await.status, 403);
}

#[tokio::test]
async fn a_person_in_two_shares_has_the_higher_limit_and_an_exception_raises_that() {
    let site = lab().await;
    assert_eq!(cores_of(&site, "erin"), Some(48));
    site.admin
        .patch("/shares/students", json!({"members": ["carol", "erin", "dave"], "per_member": {"cores": 96}}))
        .await
        .ok();
    site.settle().await;
    do_tasks(&site).await;
    assert_eq!(cores_of(&site, "erin"), Some(96));

    let raise = |cores| with(exception(0), json!({"ceiling": null, "per_member": {"cores": cores}}));
    let erin = site.client("erin").await;
    erin.post("/requests", raise(60)).await.invalid("per_member.cores", "above the present 96 cores");
    let id = erin.file(raise(128)).await;
    site.approve(id).await;
    site.settle().await;
    assert_eq!((cores_of(&site, "erin"), cores_of(&site, "carol")), (Some(128), Some(96)));
    site.travel("2027-03-12").await;
    assert_eq!(cores_of(&site, "erin"), Some(96));

    site.admin.patch("/shares/students", json!({"per_member": {"cores": null}})).await.ok();
    site.settle().await;
    assert_eq!((cores_of(&site, "erin"), site.differences().await), (None, vec![]));
}

#[tokio::test]
async fn an_exception_above_the_default_ceiling_is_cleared_again_even_if_a_restart_brings_it_back() {
    let site = lab().await;
    let memory = || site.cluster().account("students").unwrap().limits.ceiling.get(&Resource::Memory);
    let set_default = |mib: Option<u64>| {
        site.cluster().account("students").unwrap().limits.default_ceiling =
            mib.map(|mib| (Resource::Memory, mib)).into_iter().collect()
    };
    set_default(Some(65_536));
    site.settle().await;
    site.grant(with(exception(0), json!({"ceiling": {"gpus": null, "memory_gib": 512}}))).await;
    set_default(None);
    site.travel("2027-03-12").await;
    let commands = [r#"+= "[g:students=524288mb]""#, r#"-= "[g:students]""#]
        .map(|rest| format!("qmgr -c 'set server max_run_res.mem {rest}'"));
    assert_eq!(site.take_commands(), commands);

    for _ in 0..2 {
        site.cluster().restart();
        assert_eq!(memory(), Some(524_288));
        site.settle().await;
        assert_eq!(memory(), None);
    }
    // Any other value is an admin's own.
    site.cluster().account("students").unwrap().limits.ceiling.0.insert(Resource::Memory, 1024);
    site.settle().await;
    assert_eq!((memory(), site.differences().await), (Some(1024), vec![]));
}

#[tokio::test]
async fn an_ended_reservation_stays_for_its_running_job_on_that_node_alone() {
    let site = lab().await;
    let id = site.grant(reservation(2)).await;
    assert!(
        site.student
            .page(&format!("/requests/{id}"))
            .await
            .text("#standing")
            .contains("qsub -W group_list=students -q R1 job.sh")
    );
    site.travel("2027-03-02T10:00").await;
    for job in [7, 8] {
        site.submit_job(job, "carol", "students");
    }
    site.start_job(7, "gpu02", Some("berth-1"));
    site.cluster().jobs[1].reservation = Some("berth-1".into());
    site.settle().await;
    site.student
        .patch(&format!("/requests/{id}"), json!({"revision": 1, "nodes": 3}))
        .await
        .invalid("nodes", "while jobs run in it");

    site.take_commands();
    site.student.act(id, "end", json!({})).await.ok();
    site.settle().await;
    let emptying = [
        "qmgr -c 'set queue R1 enabled = false'",
        "qmove cpu 8",
        "pbs_ralter -I 20 -l select=1:ncpus=64:host=gpu02 R1",
    ];
    assert_eq!(
        (site.take_commands(), site.student.grant(id).await),
        (emptying.map(String::from).into(), "ended pending".into())
    );
    site.cluster().jobs.retain(|job| job.id != JobId(7));
    site.settle().await;
    assert_eq!(
        (site.take_commands(), site.student.grant(id).await),
        (vec!["pbs_rdel R1".into()], "ended applied".into())
    );
}

#[tokio::test]
async fn a_reservation_that_is_made_anew_survives_a_failure_halfway() {
    let site = lab().await;
    let id = site.grant(reservation(1)).await;
    site.take_mail().await;
    site.student.patch(&format!("/requests/{id}"), json!({"revision": 1, "nodes": 2})).await.ok();
    site.approve(id).await;
    site.cluster().on_write = Some(Err(berth::scheduler::Refusal("DENIED".into())));
    site.settle().await;
    // As if only the deletion had worked.
    site.cluster().reservations.clear();
    site.cluster().on_write = None;
    site.travel("2027-03-01T09:05").await;
    assert_eq!(
        (site.student.grant(id).await, site.cluster().reservations[0].nodes.len()),
        ("scheduled applied".into(), 2)
    );
    assert!(site.take_mail().await.contains(&"carol: New queue".into()));
}

#[tokio::test]
async fn changing_the_user_list_leaves_a_hand_edit_to_the_admin() {
    let site = lab().await;
    let id = site.grant(reservation(1)).await;
    site.cluster().reservations[0].users.push(name("erin"));
    site.student.patch(&format!("/requests/{id}"), json!({"revision": 1, "users": ["dave"]})).await.ok();
    site.approve(id).await;
    site.settle().await;
    assert_eq!(site.cluster().reservations[0].users, [name("dave"), name("erin")]);
    site.resolve("restore").await;
    assert_eq!(site.cluster().reservations[0].users, [name("dave")]);
}

#[tokio::test]
async fn a_restriction_is_a_limit_of_no_jobs_on_the_person() {
    let site = lab().await;
    site.admin.post("/users/carol/restriction", json!({"ends_at": "2027-03-05", "reason": "Misuse"})).await.ok();
    site.settle().await;
    assert_eq!(
        site.admin.page("/conduct/carol").await.text(".note li"),
        "students on main: the scheduler shows the block"
    );
    site.travel("2027-03-06").await;
    let commands =
        [r#"+= "[u:carol=0]""#, r#"-= "[u:carol]""#].map(|rest| format!("qmgr -c 'set server max_queued {rest}'"));
    assert_eq!(site.take_commands(), commands);
}
