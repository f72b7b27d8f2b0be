//! `berth doctor`: looks at everything that Berth depends on, and names the fix for each problem. It changes nothing.

use itertools::Itertools;

use crate::app::{App, Cluster};
use crate::config::Apply;
use crate::error::Result;
use crate::notify::{Sender, webhooks};
use crate::people::directory::{ldap, oidc};
use crate::scheduler::{Accounts, Facts, Lack, Lever, Sought};
use crate::values::text::{count, list};
use crate::values::{Name, Resource, Window};

#[derive(PartialEq)]
pub enum Verdict {
    Fine,
    /// Worth knowing, and not a fault.
    Note,
    /// With its fix.
    Problem(String),
}

pub struct Finding {
    pub subject: String,
    pub text: String,
    pub verdict: Verdict,
}

#[derive(Default)]
struct Report {
    subject: String,
    findings: Vec<Finding>,
}

impl Report {
    fn add(&mut self, verdict: Verdict, text: impl Into<String>) {
        self.findings.push(Finding { subject: self.subject.clone(), text: text.into(), verdict });
    }

    fn problem(&mut self, text: impl Into<String>, fix: impl Into<String>) {
        self.add(Verdict::Problem(fix.into()), text);
    }
}

pub async fn examine(app: &App) -> Result<Vec<Finding>> {
    let mut report = Report { subject: "database".into(), ..Report::default() };
    let version =
        sqlx::query_scalar!(r#"SELECT current_setting('server_version') AS "version!""#).fetch_one(&app.db).await?;
    report.add(Verdict::Fine, format!("PostgreSQL {version} answers, and its schema is up to date."));
    mail(app, &mut report).await;
    sign_on(app, &mut report).await?;
    report.subject = "webhooks".into();
    for webhook in webhooks::health(&app.db, &crate::access::Actor::console(app.zone())).await? {
        if let Some(error) = webhook.error {
            report.problem(
                format!("{} takes no events: {error}", webhook.name),
                "Check its url in berth.toml, and the server behind it.",
            );
        }
    }

    let mut partitions = Vec::new();
    for (own, names) in futures_util::future::try_join_all(app.clusters.iter().map(|one| cluster(app, one))).await? {
        report.findings.extend(own.findings);
        partitions.extend(names);
    }
    report.subject = "site".into();
    if app.clusters.is_empty() {
        report.problem("No cluster is set up.", "Add a [[cluster]] to berth.toml.");
    }
    if let Err(error) = crate::grants::control::require_all_clusters(app).await {
        report.problem("A cluster is missing from the settings.", error.to_string());
    }
    site(app, &partitions, &mut report).await?;
    Ok(report.findings)
}

/// Also gives its partitions.
async fn cluster(app: &App, cluster: &Cluster) -> Result<(Report, Vec<Name>)> {
    let mut report = Report { subject: format!("cluster {}", cluster.name()), ..Report::default() };
    if crate::grants::Hands::load(&app.db, cluster).await?.paused {
        report.problem(
            "Writes are paused, so no grant is given or taken back.",
            "Look at what waits under Admin → Clusters, and resume them.",
        );
    }
    let mut partitions =
        cluster.settings.declared_nodes()?.into_iter().map(|(_, partition, _)| partition).collect_vec();
    if let Some((facts, seen)) = tools(app, cluster, &mut report).await {
        settings(app, cluster, &facts, &seen, &mut report).await?;
        partitions.extend(facts.queues.into_iter().map(|queue| queue.name));
    }
    for name in
        cluster.settings.reservable.iter().flatten().filter(|name| !partitions.is_empty() && !partitions.contains(name))
    {
        let fix = format!("Correct it in berth.toml. The partitions are {}.", list(partitions.iter().unique()));
        report.problem(format!("reservable names {name}, which is not a partition."), fix);
    }
    Ok((report, partitions))
}

async fn mail(app: &App, report: &mut Report) {
    report.subject = "mail".into();
    let Some(mail) = &app.config.mail else {
        return report.add(Verdict::Note, "No mail server is set up, so mail is only kept in the portal.");
    };
    match async { Sender::new(app, mail)?.probe().await }.await {
        Ok(()) => report.add(Verdict::Fine, "The mail server answers."),
        Err(error) => {
            report.problem(error.to_string(), "Check mail.url in berth.toml, and that the server is running.")
        }
    }
}

async fn sign_on(app: &App, report: &mut Report) -> Result<()> {
    let settings = &app.config.sign_in;
    report.subject = "sign-on".into();
    let mut judge = |key: &str, outcome: anyhow::Result<()>| match outcome {
        Ok(()) => report.add(Verdict::Fine, format!("The server of sign_in.{key} answers.")),
        Err(error) => report.problem(
            format!("{error:#}"),
            format!("Check [sign_in.{key}], and that the system trusts the server's certificate."),
        ),
    };
    if let Some(settings) = &settings.oidc {
        judge("oidc", oidc::probe(app, settings).await);
    }
    if let Some(settings) = &settings.ldap {
        judge("ldap", ldap::probe(settings).await);
    }
    let mapped =
        settings.mappings.iter().filter_map(|mapping| Some(mapping.group.as_ref()?.to_lowercase())).collect_vec();
    for group in
        sqlx::query_scalar!(r#"SELECT unnest($1::text[]) AS "name!" EXCEPT SELECT folded FROM groups"#, &mapped)
            .fetch_all(&app.db)
            .await?
    {
        report.problem(
            format!("A [[sign_in.map]] names the group {group}, which does not exist."),
            "Make the group, or correct the name.",
        );
    }
    Ok(())
}

async fn tools(app: &App, cluster: &Cluster, report: &mut Report) -> Option<(Facts, Accounts)> {
    if !cluster.settings.is_readable() {
        report.add(Verdict::Note, "It has no bin_dir, so Berth goes by its admins' word, and counts no budgets.");
        return None;
    }
    let (scheduler, now) = (&cluster.scheduler, app.now());
    let read = async {
        let facts = scheduler.facts().await?;
        let sought = Sought::default();
        let (seen, nodes, ..) = tokio::try_join!(
            scheduler.accounts(&facts, &sought),
            scheduler.nodes(),
            scheduler.reservations(),
            scheduler.jobs(None)
        )?;
        scheduler.boost_points(&[Name::root()]).await?;
        if !facts.spoils(Lever::Hours) {
            scheduler.runs(Window { starts_at: now - chrono::TimeDelta::minutes(1), ends_at: now }).await?;
        }
        Ok::<_, crate::scheduler::Refusal>((facts, seen, nodes.len() as u64))
    };
    match read.await {
        Ok((facts, seen, nodes)) => {
            report.add(
                Verdict::Fine,
                format!(
                    "Its tools answer: {}, {}.",
                    count(nodes, "node"),
                    count(seen.accounts.len() as u64, "account")
                ),
            );
            Some((facts, seen))
        }
        Err(refusal) => {
            let remote = cluster.settings.ssh.as_ref().map(|ssh| {
                format!(
                    "Check that Berth's key lets {} in on {}, and that the host's key is in the known hosts file. ",
                    ssh.user, ssh.host
                )
            });
            let fix = format!(
                "{}Check bin_dir and environment in berth.toml. {}",
                remote.unwrap_or_default(),
                scheduler.fix(Lack::Answer)
            );
            report.problem(refusal.0, fix);
            None
        }
    }
}

async fn settings(app: &App, cluster: &Cluster, facts: &Facts, seen: &Accounts, report: &mut Report) -> Result<()> {
    let shares = sqlx::query!(
        "SELECT qos, priority_factor, fair_share, ceiling, per_member FROM shares WHERE cluster = $1",
        cluster.name()
    );
    let shares = shares.fetch_all(&app.db).await?;
    let per_person = cluster.settings.per_person.as_ref();
    let has_qos_shares = shares.iter().any(|share| share.qos.is_some());

    let login = cluster.settings.own_login().unwrap_or_else(Name::root);
    let rights = seen.people.get(&login).map_or((false, false), |person| (person.privileged, person.administrator));
    match rights {
        _ if cluster.settings.apply == Apply::Manual => {
            report.add(Verdict::Note, "A person runs the commands, so Berth needs no rights.")
        }
        (false, _) => report.problem(
            format!("{login} has no rights over the scheduler."),
            format!("{} If the tools run as someone else, set login.", cluster.scheduler.fix(Lack::Rights(&login))),
        ),
        (true, false) if has_qos_shares || cluster.settings.per_person_qos().is_some() => {
            report.add(Verdict::Note, format!("{login} is an Operator, so each change to a QOS becomes a task."))
        }
        _ => report.add(
            Verdict::Fine,
            format!("{login}, whom the tools are taken to run as, has the rights that Berth needs."),
        ),
    }

    for flaw in &facts.flaws {
        let matters = match flaw.spoils {
            Lever::Reservations | Lever::Hours | Lever::Limits | Lever::Boosts => true,
            Lever::PriorityFactors => shares.iter().any(|share| share.priority_factor.is_some()),
            Lever::FairShares => shares.iter().any(|share| share.fair_share.is_some()),
        };
        if matters {
            report.problem(&flaw.problem, &flaw.fix)
        } else {
            report.add(Verdict::Note, format!("{} No share sets one yet.", flaw.problem))
        }
    }
    facts.caveats.iter().for_each(|caveat| report.add(Verdict::Note, &caveat.text));
    let limited = shares.iter().flat_map(|share| share.ceiling.0.0.keys().chain(share.per_member.0.0.keys())).unique();
    for resource in limited.filter(|resource| **resource != Resource::Jobs && !facts.tracked.contains(resource)) {
        report.problem(
            format!("Shares limit {}, which the scheduler does not count.", resource.noun()),
            cluster.scheduler.fix(Lack::Tracking),
        );
    }
    if let Some((limit, own)) = per_person.zip(cluster.settings.per_person_qos()) {
        let without =
            facts.queues.iter().filter(|queue| queue.qos.as_ref() != Some(own)).map(|queue| &queue.name).collect_vec();
        let others_exist = has_qos_shares || seen.qos.keys().any(|qos| qos != own);
        if others_exist && !without.is_empty() {
            let fix = format!("In the scheduler's settings, add QOS={own} to the partitions {}.", list(without));
            report.problem(
                format!("The limit of {} jobs per person does not count jobs in different QOS together.", limit.jobs),
                fix,
            );
        }
    }
    Ok(())
}

async fn site(app: &App, partitions: &[Name], report: &mut Report) -> Result<()> {
    let known = sqlx::query!(
        r#"SELECT ARRAY(SELECT login FROM users WHERE active) AS "logins!", ARRAY(SELECT name FROM shares) AS "shares!",
                  ARRAY(SELECT folded FROM groups) AS "groups!", ARRAY(SELECT login FROM users WHERE site_role = 'admin' AND active) AS "admins!",
                  ARRAY(SELECT name FROM groups g WHERE NOT EXISTS (SELECT FROM group_members WHERE group_id = g.id AND role = 'supervisor')
                        ORDER BY folded) AS "unsupervised!""#
    );
    let known = known.fetch_one(&app.db).await?;
    match &known.admins[..] {
        [] => report.add(Verdict::Note, "There is no admin yet. `berth serve` prints a link that makes the first."),
        [only] => report.add(
            Verdict::Note,
            format!("{only} is the only admin, so nobody can decide on what {only} files or owns."),
        ),
        _ => {}
    }
    if !known.unsupervised.is_empty() {
        let names = crate::values::text::excerpt(&list(&known.unsupervised), 200);
        report.add(
            Verdict::Note,
            format!("These groups have no supervisor, so they cannot file what needs one: {names}"),
        );
    }
    report.subject = "policy".into();
    let (policy, before) = (&app.config.policy, report.findings.len());
    for (committee, members) in &policy.committees {
        for login in members.iter().filter(|login| !known.logins.contains(&login.to_lowercase())) {
            report.problem(
                format!("The committee {committee} names {login}, who is not an active user."),
                "Add the user, or correct policy.committees.",
            );
        }
    }
    for (what, name) in policy.names() {
        let exists = match what {
            "share" => known.shares.contains(&name.to_lowercase()),
            "group" => known.groups.contains(&name.to_lowercase()),
            _ => partitions.is_empty() || partitions.iter().any(|partition| partition.eq_ignore_ascii_case(name)),
        };
        if !exists {
            report.problem(
                format!("A condition names the {what} {name}, which does not exist."),
                "Correct the name in berth.toml.",
            );
        }
    }
    if report.findings.len() == before {
        report.add(
            Verdict::Fine,
            format!(
                "{} and {}.",
                count(policy.rules.len() as u64, "rule"),
                count(policy.questions.len() as u64, "question")
            ),
        );
    }
    Ok(())
}
