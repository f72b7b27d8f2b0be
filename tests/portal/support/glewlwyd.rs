//! A real OpenID provider. It needs `glewlwyd` and `sqlite3`.

use std::process::Command;

use reqwest::{Client, Method};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::{self, Process, shell};

const PASSWORD: &str = "password";

pub struct Provider {
    api: String,
    admin: Client,
    _process: Process,
    _folder: TempDir,
}

/// It keeps cookies, and follows no redirect.
pub fn visitor() -> Client {
    berth::http::prepare_tls();
    Client::builder().no_proxy().cookie_store(true).redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

impl Provider {
    pub async fn start() -> Self {
        let (folder, port) = (process::scratch_folder(), process::free_port());
        shell(
            folder.path(),
            "mkdir none && zcat /usr/share/doc/glewlwyd/database/init.sqlite3.sql.gz | sqlite3 data.db",
        );
        shell(folder.path(), "openssl genrsa -out key.pem 2048 && openssl rsa -in key.pem -pubout -out public.pem");
        let modules = [("user", "user"), ("client", "client"), ("user_auth_scheme", "scheme"), ("plugin", "plugin")]
            .map(|(key, folder)| format!("{key}_module_path=\"/usr/lib/glewlwyd/{folder}\"\n"));
        let settings = format!(
            "port={port}\nbind_address=\"127.0.0.1\"\nexternal_url=\"http://127.0.0.1:{port}\"\nlogin_url=\"login.html\"\n\
             api_prefix=\"api\"\nlog_mode=\"console\"\nlog_level=\"ERROR\"\ncookie_secure=0\nsession_key=\"provider\"\n\
             admin_scope=\"g_admin\"\nprofile_scope=\"g_profile\"\nhash_algorithm=\"SHA512\"\n\
             user_middleware_module_path=\"none\"\ndatabase={{type=\"sqlite3\"\npath=\"data.db\"}}\n"
        );
        std::fs::write(folder.path().join("conf"), settings + &modules.concat()).unwrap();
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
        let (api, key, public) = (format!("http://127.0.0.1:{port}/api"), read("key.pem"), read("public.pem"));
        let parameters = json!({
            "iss": format!("{api}/oidc"), "jwt-type": "rsa", "jwt-key-size": "256", "key": key, "cert": public,
            "access-token-duration": 600, "refresh-token-duration": 600, "code-duration": 600, "refresh-token-rolling": false,
            "allow-non-oidc": false, "auth-type-code-enabled": true, "auth-type-token-enabled": false,
            "auth-type-id-token-enabled": true, "auth-type-none-enabled": false, "auth-type-password-enabled": false,
            "auth-type-client-enabled": false, "auth-type-refresh-enabled": true, "scope": [], "jwks-show": true,
            "pkce-allowed": true, "pkce-required": true, "subject-type": "public", "name-claim": "mandatory", "email-claim": "mandatory",
            "claims": [{"name": "uid", "user-property": "user-code", "type": "string", "mandatory": true, "on-demand": false, "scope": []},
                {"name": "groups", "user-property": "user-code", "type": "string", "mandatory": true, "on-demand": false, "scope": []}],
        });
        let _process =
            Process::listening_on(Command::new("glewlwyd").current_dir(&folder).arg("--config-file=conf"), port).await;
        let provider = Self { api, admin: visitor(), _process, _folder: folder };
        provider.sign_in(&provider.admin, "admin").await;
        provider
            .add(
                "mod/plugin/",
                json!({"module": "oidc", "name": "oidc", "display_name": "OIDC", "parameters": parameters}),
            )
            .await;
        provider
    }

    async fn call(&self, by: &Client, method: Method, path: &str, body: Value) {
        let answer = by.request(method, format!("{}/{path}", self.api)).json(&body).send().await.unwrap();
        assert!(answer.status().is_success(), "{path}: {} {:?}", answer.status(), answer.text().await);
    }

    async fn add(&self, path: &str, body: Value) {
        self.call(&self.admin, Method::POST, path, body).await
    }

    async fn sign_in(&self, visitor: &Client, username: &str) {
        self.call(visitor, Method::POST, "auth/", json!({"username": username, "password": PASSWORD})).await
    }

    pub fn settings(&self) -> String {
        let client =
            "client_id = 'berth'\nclient_secret = 'sample'\nlogin_claim = 'uid'\ngroups_claim = 'groups'\nscopes = []";
        format!("[sign_in.oidc]\nissuer = '{}/oidc'\n{client}\n", self.api)
    }

    pub async fn add_portal(&self, url: &str) {
        let client = json!({
            "client_id": "berth", "name": "Berth", "confidential": true, "password": "sample", "enabled": true, "scope": [],
            "redirect_uri": [format!("{url}/sign-in/oidc/return")], "authorization_type": ["code"],
            "token_endpoint_auth_method": ["client_secret_basic"],
        });
        self.add("client/", client).await
    }

    /// Gives their browser, signed in at the provider. It never says that an address is verified.
    pub async fn add_person(&self, username: &str, uid: &str, email: &str) -> Client {
        let person = json!({"username": username, "name": "Sample Person", "email": email, "user-code": uid, 
                            "password": PASSWORD, "scope": ["openid", "g_profile"], "enabled": true});
        self.add("user/", person).await;
        let visitor = visitor();
        self.sign_in(&visitor, username).await;
        self.call(&visitor, Method::PUT, "auth/grant/berth", json!({"scope": "openid"})).await;
        visitor
    }
}
