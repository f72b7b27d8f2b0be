//! A scheduler with fewer abilities: accounts that are Unix groups, and reservations that running jobs cannot leave.

use berth::values::{JobId, Resource};

use crate::support::*;

/// The lab, once a person has made its groups.
pub async fn lab() -> Site {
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
async fn a_reservation_is_not_made_anew_while_a_waiting_job_could_take_its_nodes() {
    let site = lab().await;
    let id = site.grant(reservation(2)).await;
    site.submit_job(7, "erin", "staff");
    site.cluster().jobs[0].minutes = Some(48 * 60);
    site.cluster().nodes.iter_mut().filter(|node| *node.name == *"gpu01").for_each(|node| node.usable = false);
    site.take_commands();
    site.travel("2027-03-02T08:00").await;
    assert_eq!(site.take_commands(), Vec::<String>::new());
    let amend = json!({"revision": 1, "nodes": 3});
    site.student.patch(&format!("/requests/{id}"), amend).await.invalid("nodes", "could take its nodes");

    // One that waits inside would be sent to the ordinary queue.
    site.cluster().jobs[0].minutes = Some(5);
    site.cluster().jobs[0].reservation = Some("berth-1".into());
    site.settle().await;
    assert_eq!(site.take_commands(), Vec::<String>::new());
    site.cluster().jobs[0].reservation = None;
    site.settle().await;
    assert_eq!(site.cluster().reservations[0].nodes, [name("gpu02"), name("gpu03")]);
}

#[tokio::test]
async fn restoring_a_narrowed_reservation_waits_for_its_running_job_and_leaves_it_open() {
    let site = lab().await;
    site.grant(reservation(2)).await;
    site.travel("2027-03-02T10:00").await;
    site.submit_job(7, "carol", "students");
    site.start_job(7, "gpu01", Some("berth-1"));
    site.cluster().reservations[0].nodes.pop();
    site.settle().await;
    site.take_commands();
    site.resolve("restore").await;
    assert_eq!(site.take_commands(), Vec::<String>::new());
    site.cluster().jobs.clear();
    site.settle().await;
    assert_eq!(site.cluster().reservations[0].nodes.len(), 2);
}

#[tokio::test]
async fn nobody_leaves_a_share_because_the_directory_is_down() {
    let site = lab().await;
    site.admin.patch("/shares/students", json!({"members_from_scheduler": true})).await.ok();
    site.settle().await;
    let (members, whole) =
        (async || site.admin.get("/shares/students").await.ok()["members"].clone(), site.cluster().accounts.clone());
    site.cluster().accounts.accounts.remove("students");
    site.settle().await;
    assert_eq!(members().await.as_array().unwrap().len(), 2);

    site.cluster().accounts = whole;
    site.cluster().account("students").unwrap().members.clear();
    site.cluster().accounts.people.remove("carol");
    site.settle().await;
    assert_eq!(members().await, json!(["carol"]));
}

#[tokio::test]
async fn a_persons_own_limit_comes_back_and_an_ended_share_has_no_say_in_it() {
    let site = lab().await;
    let memory = || site.cluster().account("root").unwrap().members["dave"][0].limits.get(&Resource::Memory);
    site.cluster().account("root").unwrap().members.get_mut("dave").unwrap()[0].limits.0.insert(Resource::Memory, 4096);
    for (gib, mib) in [(json!(10), 10_240), (json!(20), 20_480), (json!(null), 4096)] {
        site.admin.patch("/shares/students", json!({"per_member": {"memory_gib": gib}})).await.ok();
        site.settle().await;
        assert_eq!(memory(), Some(mib));
    }

    site.cluster()
        .apply(
            berth::scheduler::Step::AddMembers { account: name("students"), logins: vec![name("erin")], qos: None },
            site.app.now(),
        )
        .unwrap();
    let ending = json!({"members_from_scheduler": true, "per_member": {"cores": 96}, "ends_at": "2027-03-05"});
    site.admin.patch("/shares/students", ending).await.ok();
    site.settle().await;
    assert_eq!(cores_of(&site, "erin"), Some(96));
    site.travel("2027-03-07").await;
    assert_eq!(cores_of(&site, "erin"), Some(48));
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
