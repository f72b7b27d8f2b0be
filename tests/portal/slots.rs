//! The ways of asking for nodes, the earliest slot, alternatives, and what the approver sees.

use itertools::Itertools;

use crate::support::site::SIMULATED;
use crate::support::*;

fn asking(fields: Value) -> Value {
    with(with(reservation(1), json!({"nodes": null, "partition": null})), fields)
}

async fn start(person: &Client, query: &str) -> Value {
    person.get(&format!("/clusters/main/earliest?{query}")).await.ok()["starts_at"].clone()
}

#[tokio::test]
async fn gpus_and_cores_are_rounded_up_to_whole_nodes_and_that_is_said_first() {
    let site = Site::lab().await;
    let five = asking(json!({"gpus": 5, "node_type": "PRO_6000"}));
    let warning = &site.student.post("/requests/preview", five.clone()).await.ok()["warnings"][0];
    assert!(warning.as_str().unwrap().starts_with("Rounded up from 5 GPUs to 2 whole nodes with 8 GPUs"), "{warning}");
    assert_eq!(site.student.request(site.grant(five).await).await["grant"]["nodes"], json!(["gpu03", "gpu04"]));
    let cores = site.student.post("/requests", asking(json!({"cores": "129", "partition": "CPU"}))).await.ok();
    assert_eq!((&cores["nodes"], &cores["title"]), (&json!(3), &json!("3 nodes in cpu")));

    for (fields, field, cause) in [
        (json!({"gpus": 8}), "node_type", "choose a type"),
        (json!({"gpus": 9, "node_type": "pro_6000"}), "gpus", "8 GPUs in all"),
        (json!({"gpus": 1, "partition": "cpu"}), "gpus", "have no GPUs"),
        (json!({"nodes": 1, "partition": "gpu", "node_type": "h100"}), "node_type", "64c-256g-8xrtx_4090"),
        (json!({"nodes": 1, "cores": 1, "partition": "cpu"}), "cores", "one way only"),
        (json!({"node_names": "cpu[07-09]"}), "node_names", "has no cpu09"),
        (json!({"node_names": "cpu[1-"}), "node_names", "like cpu[01-04]"),
        (json!({"node_names": "cpu01,gpu01", "partition": "cpu"}), "node_names", "not in cpu: gpu01"),
    ] {
        site.student.post("/requests", asking(fields)).await.invalid(field, cause);
    }
}

#[tokio::test]
async fn named_nodes_and_the_whole_cluster_keep_to_the_reservable_partitions() {
    let site = Site::lab().await;
    let named = site.grant(asking(json!({"node_names": "GPU02; cpu[03, 05] cpu03"}))).await;
    assert_eq!(site.student.request(named).await["grant"]["nodes"], json!(["cpu03", "cpu05", "gpu02"]));
    let rest =
        site.student.post("/requests", asking(json!({"whole_cluster": true}))).await.refused(409, "Only 9 of the 12");
    assert_eq!(rest["alternatives"][1]["fields"]["node_names"], "cpu[01-02,04,06-08],gpu[01,03-04]");
    let more = json!({"revision": 1, "node_names": "cpu[03,04]"});
    assert_eq!(site.student.patch(&format!("/requests/{named}"), more).await.ok()["state"], "awaiting_admin");

    let site = Site::lab_with(&format!("{SIMULATED}reservable = ['cpu']")).await;
    site.student.post("/requests", reservation(1)).await.invalid("partition", "No other can be reserved");
    site.student.post("/requests", asking(json!({"node_names": "gpu01"}))).await.invalid("node_names", "gpu01");
    site.grant(asking(json!({"whole_cluster": true}))).await;
    assert_eq!(berth::values::hostlist::compress(&site.cluster().reservations[0].nodes), "cpu[01-08]");
    assert_eq!(
        site.student.page("/calendar").await.attributes("[aria-label='Partition gpu'] [data-ask]", "data-ask"),
        [""; 0]
    );
}

#[tokio::test]
async fn nodes_in_several_partitions_meet_the_rules_of_each() {
    let site = Site::lab_under("RULE when = { partition = 'cpu' }\n approvers = []").await;
    let state =
        async |names| site.student.post("/requests", asking(json!({"node_names": names}))).await.ok()["state"].clone();
    assert_eq!([state("cpu01").await, state("cpu02,gpu01").await], ["approved", "awaiting_admin"]);
    let site = Site::lab_under("RULE when = { partition_not = 'cpu' }\n refuse = 'Standard nodes only'").await;
    site.student.post("/requests", asking(json!({"whole_cluster": true}))).await.refused(422, "Standard nodes only");
}

#[tokio::test]
async fn the_earliest_slot_is_one_that_the_rules_allow() {
    let site = Site::lab_under(
        "RULE when = { notice = { below = '2 business days' } }\n refuse = 'Too soon'
         RULE when = { nodes = { above = 4 }, outside = ['Fri 16:00 to Mon 08:00'] }\n refuse = 'Weekends only'
         RULE when = { length = { above = '3 days' } }\n refuse = 'Too long'
         RULE when = { reserved_percent = { above = 50 } }\n refuse = 'Too much'
         RULE when = { share = 'public', count = { per = 'share', within = 'month', above = 1 } }\n refuse = 'Once a month'",
    )
    .await;
    let take = async |person: &Client, share: &str, nodes: u64, hours: u64| {
        let slot = person.get(&format!("/clusters/main/earliest?partition=cpu&nodes={nodes}&hours={hours}")).await.ok();
        let id = person
            .file(with(with(reservation(nodes), slot.clone()), json!({"partition": "cpu", "share": share})))
            .await;
        site.approve(id).await;
        slot["starts_at"].clone()
    };
    assert_eq!(take(&site.student, "students", 4, 8).await, "2027-03-03T08:30:00Z");
    assert_eq!(take(&site.student, "students", 3, 8).await, "2027-03-03T16:30:00Z");
    assert_eq!(take(&site.student, "students", 5, 40).await, "2027-03-05T15:00:00Z");
    assert_eq!(take(&site.student, "students", 5, 40).await, "2027-03-12T15:00:00Z");
    assert_eq!(take(&site.outsider, "public", 1, 1).await, "2027-03-03T08:30:00Z");
    assert_eq!(take(&site.outsider, "public", 1, 1).await, "2027-03-31T22:00:00Z");
    assert_eq!(
        start(&site.auditor, "gpus=4&node_type=pro_6000&hours=1&after=2027-03-04").await,
        "2027-03-03T23:00:00Z"
    );
    site.student.get("/clusters/main/earliest?partition=cpu&nodes=1&hours=100").await.refused(409, "Too long");
    site.student.get("/clusters/main/earliest?partition=cpu&nodes=5&hours=70").await.refused(409, "Weekends only");
    site.student
        .get("/clusters/main/earliest?partition=cpu&nodes=1&hours=1&share=public")
        .await
        .invalid("share", "your shares");

    let too_soon = [
        ("share", "students"),
        ("partition", "gpu"),
        ("nodes", "1"),
        ("starts_at", "2027-03-02"),
        ("ends_at", "2027-03-02"),
    ];
    let outlook = site.student.submit("/requests/new/reservation/outlook", &too_soon).await;
    assert_eq!(outlook.text(".choices"), "Later: Wed 3 Mar 2027, 09:30 CET to Thu 4 Mar 2027, 09:30 CET");
}

#[tokio::test]
async fn the_form_finds_a_slot_and_takes_an_alternative_with_all_else_kept() {
    let site = Site::lab().await;
    site.grant(asking(json!({"gpus": 8, "node_type": "rtx_4090"}))).await;
    let path = "/requests/new/reservation";
    let form = site.student.page(&format!("{path}?partition=gpu&gpus=16&node_type=rtx_4090&reason=Mine&starts_at=2027-03-02T10:00&ends_at=2027-03-02T12:00")).await;
    let found = site.student.submit_form(path, &form, "#request-form", &[("action", "file"), ("hours", "1.5")]).await;
    let filed = site.student.submit_form(path, &found, "#request-form", &[("action", "file")]).await;
    assert_eq!(filed.redirect(), "/requests/2?done=filed");
    let request = site.student.request(2).await;
    assert_eq!(
        json!([request["starts_at"], request["ends_at"], request["nodes"]]),
        json!(["2027-03-02T16:00:00Z", "2027-03-02T17:30:00Z", 2])
    );

    let fewer = &form.attributes(".choices button", "value")[1];
    let taken = site.student.submit_form(path, &form, "#request-form", &[("take", fewer)]).await;
    site.student.submit_form(path, &taken, "#request-form", &[("action", "file")]).await.redirect();
    let request = site.student.request(3).await;
    assert_eq!(
        json!([request["title"], request["starts_at"], request["reason"]]),
        json!(["1 rtx_4090 node in gpu", "2027-03-02T09:00:00Z", "Mine"])
    );
}

#[tokio::test]
async fn a_clash_at_approval_comes_with_later_fewer_and_another_type() {
    let site = Site::lab().await;
    let wanted = asking(json!({"nodes": 2, "node_type": "pro_6000"}));
    let id = site.student.file(wanted.clone()).await;
    site.grant(asking(json!({"node_names": "gpu03"}))).await;
    let ways = site.admin.approve(id).await.refused(409, "Only 1 of the 2")["alternatives"].as_array().unwrap().clone();
    assert_eq!(
        ways.iter().map(|way| way["label"].as_str().unwrap()).collect_vec(),
        [
            "Later: Tue 2 Mar 2027, 17:00 CET to Wed 3 Mar 2027, 01:00 CET",
            "Fewer: 1 node at the same time",
            "Other nodes: 1 in gpu, each with 64 cores, 256 GiB and 8 rtx_4090 GPUs"
        ]
    );
    for way in &ways {
        site.student.post("/requests/preview", with(wanted.clone(), way["fields"].clone())).await.ok();
    }
    let page = format!("/requests/{id}");
    assert_eq!(site.admin.page(&page).await.text(".choices button"), "Fewer: 1 node at the same time");
    site.admin.act(id, "return", json!({"revision": 1, "note": "Choose"})).await.ok();
    let form = site.student.page(&site.student.page(&page).await.attributes(".choices a", "href")[2]).await;
    site.student.submit_form(&format!("{page}/edit"), &form, "#request-form", &[("action", "file")]).await.redirect();
    assert_eq!(site.admin.approve(id).await.ok()["grant"]["nodes"], json!(["gpu01"]));
}

#[tokio::test]
async fn the_approver_sees_what_it_does_to_everyone_else() {
    let site = Site::lab().await;
    let cpu = |nodes| with(reservation(nodes), json!({"partition": "cpu"}));
    site.grant(with(cpu(1), json!({"node_names": "cpu07", "nodes": null}))).await;
    for (job, node, hours) in [(1, "cpu01", 4), (2, "cpu02", 6), (3, "cpu08", 48)] {
        site.submit_job(job, "erin", "public");
        site.start_job(job, node, None);
        site.cluster().jobs.last_mut().unwrap().ends_at = Some(site.app.now() + chrono::TimeDelta::hours(hours));
    }
    site.settle().await;
    let id = site.student.file(cpu(4)).await;
    for nodes in [2, 3] {
        site.outsider.file(with(cpu(nodes), json!({"share": "public"}))).await;
    }
    assert_eq!(
        site.admin.act(id, "preview", json!({})).await.ok()["impact"],
        json!({
            "Takes": "50% of cpu, and up to 62% with the other grants then",
            "Idle beforehand": "About 24 node-hours, while the nodes empty",
            "Running jobs": "2 jobs on its nodes, over by Mon 1 Mar 2027, 15:00 CET. 1 job may run past its start, on 1 other node.",
            "Competes with": "2 waiting requests: #3 and #4. #4 would no longer fit.",
        })
    );
    assert!(
        site.student
            .page(&format!("/requests/{id}"))
            .await
            .text(".facts")
            .contains("2 waiting requests. 1 would no longer fit.")
    );
}

#[tokio::test]
async fn no_slot_says_why_and_a_vanished_partition_breaks_no_page() {
    let site = Site::lab().await;
    let id = site.student.file(reservation(1)).await;
    site.admin.patch("/shares/staff", json!({"ends_at": "2027-03-31"})).await.ok();
    site.cluster().nodes.retain(|node| node.name.starts_with("cpu"));
    site.cluster().nodes[0].usable = false;
    site.settle().await;
    let earliest =
        async |query| site.student.get(&format!("/clusters/main/earliest?partition=cpu&hours=8&{query}")).await;
    earliest("nodes=8").await.refused(409, "out of service: cpu01");
    earliest("nodes=1&after=2027-03-31T20:00").await.refused(409, "before the share ends");
    assert!(site.admin.page(&format!("/requests/{id}")).await.text("#outlook").contains("No node in gpu"));
}
