//! Many of the demo's people, each with what they may open.

use berth::demo::Added;
use itertools::Itertools;

use crate::support::*;

const SEARCHES: [&str; 7] = ["protein", "ocean+thesis", "user17", "batch+411", "nothing", "crystal+course", "project3"];
const PASSWORD: &str = "correct horse battery";

pub struct Person {
    pub client: Client,
    /// What `{name}` can stand for in a call of theirs.
    values: Vec<(&'static str, Vec<String>)>,
}

impl Person {
    /// A draft, a request that waits and a grant, for the pages that need one.
    async fn file_own(&mut self, admin: &Client) {
        let common =
            json!({"share": self.fill("{share}", 0), "ends_at": self.fill("{end}", 0), "reason": "A benchmark"});
        for (name, filer, more) in [
            ("{draft}", &self.client, json!({"kind": "boost", "draft": true})),
            ("{open}", &self.client, json!({"kind": "exception", "ceiling": {"cores": 900}})),
            ("{held}", admin, json!({"kind": "boost", "direct": true, "owner": self.fill("{login}", 0)})),
        ] {
            let id = filer.file(with(common.clone(), more)).await;
            self.values.push((name, vec![id.to_string()]));
        }
    }
    pub fn fill(&self, text: &str, number: u64) -> String {
        let used = self.values.iter().filter(|(name, _)| text.contains(name));
        used.fold(text.replace("{number}", &number.to_string()), |text, (name, all)| {
            text.replace(name, &all[number as usize % all.len()])
        })
    }
}

pub struct People {
    pub researchers: Vec<Person>,
    pub supervisors: Vec<Person>,
    pub auditors: Vec<Person>,
    pub admins: Vec<Person>,
}

async fn sign_in(admin: &Client, login: &str) -> Client {
    admin.post(&format!("/users/{login}/invite"), json!({})).await.ok();
    let link = admin.get("/mail").await.ok()["items"][0]["letter"]["link_path"].as_str().unwrap().to_owned();
    with_token(admin.signed_in_by(&admin.submit(&link, &[("password", PASSWORD)]).await)).await
}

async fn with_token(mut person: Client) -> Client {
    person.token = Some(person.submit("/account/tokens", &[("label", "benchmark")]).await.text("[role=status] pre"));
    person
}

async fn listed(client: &Client, path: &str, field: &str) -> Vec<String> {
    let items = client.get(path).await.ok()["items"].as_array().unwrap().clone();
    items.iter().map(|item| item[field].to_string().trim_matches('"').replace(' ', "%20")).collect()
}

/// `anywhere` are ids from the whole table, for those who may read them all.
async fn person(client: Client, anywhere: Option<Vec<String>>) -> Person {
    let end = (berth::clock::Clock::default().now() + chrono::TimeDelta::days(9)).date_naive();
    let values = vec![
        ("{request}", anywhere.unwrap_or(listed(&client, "/requests", "id").await)),
        ("{waiting}", listed(&client, "/review", "id").await),
        ("{share}", listed(&client, "/shares", "name").await),
        ("{group}", listed(&client, "/groups", "name").await),
        ("{job}", listed(&client, "/clusters/main/jobs", "id").await),
        ("{login}", vec![client.get("/me").await.ok()["login"].as_str().unwrap().into()]),
        ("{search}", SEARCHES.map(String::from).into()),
        ("{today}", vec![(end - chrono::TimeDelta::days(9)).to_string()]),
        ("{end}", vec![end.to_string()]),
    ];
    Person { client, values }
}

impl People {
    pub async fn of(url: &str, requests: u32) -> Self {
        let visitor = Client::anonymous(url);
        let admin = with_token(visitor.signed_in_by(&visitor.submit("/demo/sign-in/admin", &[]).await)).await;
        admin
            .post("/users", json!({"login": "auditor", "email": "auditor@example.edu", "site_role": "auditor"}))
            .await
            .ok();
        let Added { groups, users, requests } = Added::to_reach(requests);
        let some = async |numbers: std::ops::Range<u32>, most: u32| {
            let (step, mut all) = ((numbers.end - numbers.start).div_ceil(most), Vec::new());
            for number in numbers.step_by(step as usize) {
                all.push(person(sign_in(&admin, &format!("user{number}")).await, None).await);
            }
            all
        };
        let anywhere = Some((0..10_007).map(|number| (number * 7919 % requests + 1).to_string()).collect_vec());
        let mut researchers = some(groups..users, 67).await;
        for researcher in &mut researchers {
            researcher.file_own(&admin).await;
        }
        Self {
            researchers,
            supervisors: some(0..groups, 13).await,
            auditors: vec![person(sign_in(&admin, "auditor").await, anywhere.clone()).await],
            admins: vec![person(admin.clone(), anywhere).await],
        }
    }

    pub fn in_role(&self, letter: char) -> (&'static str, &[Person]) {
        match letter {
            'r' => ("researcher", &self.researchers),
            's' => ("supervisor", &self.supervisors),
            'u' => ("auditor", &self.auditors),
            _ => ("admin", &self.admins),
        }
    }
}
