//! Events posted to other systems.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};

use crate::support::site::SIMULATED;
use crate::support::*;

const SECRET: &str = "a sample secret of some length";

#[tokio::test]
async fn an_event_is_signed_and_is_sent_again_until_it_is_taken() {
    let received = Arc::new(Mutex::new(Vec::<(HeaderMap, String)>::new()));
    let (listener, own) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), received.clone());
    let webhook =
        format!("[[webhook]]\nname = 'chat'\nurl = 'http://{}'\nsecret = '{SECRET}'", listener.local_addr().unwrap());
    let refuses_the_first = move |headers, body| async move {
        own.lock().unwrap().push((headers, body));
        if own.lock().unwrap().len() == 1 { StatusCode::BAD_GATEWAY } else { StatusCode::OK }
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(refuses_the_first)).into_future());
    let mut site = Site::lab_with(&format!("{SIMULATED}{webhook}")).await;
    site.start_workers().await;

    site.student.post("/requests", with(reservation(2), json!({"draft": true}))).await.ok();
    let id = site.student.file(reservation(1)).await;
    eventually_at(&site.admin, "/webhooks", |all| all["items"][0]["error"] == "it answered 502 Bad Gateway").await;
    site.app.clock.set(site.app.now() + chrono::TimeDelta::minutes(5));
    eventually_at(&site.admin, "/webhooks", |all| all["items"][0]["waiting"] == 0).await;

    let received = received.lock().unwrap().clone();
    assert_eq!(received[0].0["webhook-id"], received[1].0["webhook-id"]);
    for (headers, body) in received {
        let [event, at] = ["webhook-id", "webhook-timestamp"].map(|name| headers[name].to_str().unwrap());
        let signed = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes())
            .unwrap()
            .chain_update(format!("{event}.{at}.{body}"));
        assert_eq!(
            headers["webhook-signature"],
            format!("v1,{}", BASE64_STANDARD.encode(signed.finalize().into_bytes()))
        );
        let body: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(body["data"]["request"]["id"], id, "a draft is nobody's news");
        assert!(body["text"].as_str().unwrap().starts_with("#2 1 node in gpu for students: "), "{body}");
    }
    assert_eq!(site.student.get("/webhooks").await.status, 403);
}
