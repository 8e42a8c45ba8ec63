use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::{PATIENCE, Target, eventually};

/// A client for the admin listener.
pub(crate) struct Admin {
    url: String,
    token: String,
    client: Client,
}

pub(crate) struct Endpoint {
    pub(crate) id: String,
    /// Its path in the API.
    pub(crate) path: String,
    pub(crate) secret: String,
}

impl Admin {
    pub(crate) fn new(url: &str, token: &str) -> Self {
        let client = Client::builder().no_proxy().timeout(PATIENCE).redirect(Policy::none());
        let client = client.tls_certs_only([]).build().unwrap();
        Self { url: url.into(), token: token.into(), client }
    }

    pub(crate) fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(&self.token)
    }

    pub(crate) async fn status(&self, method: Method, path: &str) -> u16 {
        self.request(method, path).send().await.unwrap().status().as_u16()
    }

    /// The status and the answer of a call with this body.
    pub(crate) async fn call(&self, method: Method, path: &str, body: Value) -> (u16, Value) {
        let request = self.request(method, path).header("content-type", "application/json");
        answer(request.body(body.to_string())).await
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        success(answer(self.request(Method::GET, path)).await)
    }

    pub(crate) async fn post(&self, path: &str) -> Value {
        success(answer(self.request(Method::POST, path)).await)
    }

    pub(crate) async fn create(&self, new: Value) -> Endpoint {
        let created = success(self.call(Method::POST, "/webhooks", new).await);
        let [id, secret] = ["id", "secret"].map(|key| created[key].as_str().unwrap().to_owned());
        Endpoint { path: format!("/webhooks/{id}"), id, secret }
    }

    /// An endpoint of the default tenant, for every type.
    pub(crate) async fn endpoint(&self, target: &Target) -> Endpoint {
        self.create(json!({ "url": target.url() })).await
    }

    /// Publishes an event whose payload is its id.
    pub(crate) async fn publish(&self, id: &str) {
        let path = format!("/events?type=order.paid&id={id}");
        let request = self.request(Method::POST, &path).body(id.to_owned());
        let (status, published) = answer(request).await;
        assert_eq!((status, &published["id"]), (202, &json!(id)));
    }

    /// Up to 500 items of a list, oldest first.
    pub(crate) async fn list(&self, path: &str) -> Vec<Value> {
        let page = self.get(&format!("{path}?limit=500")).await;
        page["items"].as_array().unwrap().iter().rev().cloned().collect()
    }

    /// An endpoint's deliveries, oldest first, once none is pending.
    pub(crate) async fn settled(&self, endpoint: &Endpoint) -> Vec<Value> {
        let path = format!("{}/deliveries", endpoint.path);
        let is_settled = |all: &Vec<Value>| all.iter().all(|one| one["state"] != "pending");
        let look = async || Some(self.list(&path).await).filter(is_settled);
        eventually("the deliveries to finish", look).await
    }

    pub(crate) async fn metrics(&self) -> String {
        let answer = self.request(Method::GET, "/metrics").send().await.unwrap();
        assert!(answer.headers()["content-type"].to_str().unwrap().starts_with("text/plain"));
        answer.error_for_status().unwrap().text().await.unwrap()
    }

    /// Signs in to the dashboard as a browser does, and answers with this page's text.
    pub(crate) async fn page(&self, path: &str) -> String {
        let cookie = |answer: &reqwest::Response| {
            let cookie = answer.headers()["set-cookie"].to_str().unwrap();
            cookie.split(';').next().unwrap().to_owned()
        };
        let form = self.anonymous(Method::GET, "/ui/sign-in").send().await.unwrap();
        let (form_cookie, form) = (cookie(&form), form.text().await.unwrap());
        let mut fields = format!("token={}", self.token);
        for input in form.split("type=\"hidden\"").skip(1) {
            let [_, name, _, value, ..] = Vec::from_iter(input.split('"'))[..] else { continue };
            fields += &format!("&{name}={value}");
        }
        let sign_in = self.anonymous(Method::POST, "/ui/sign-in").header("cookie", form_cookie);
        let sign_in = sign_in.header("content-type", "application/x-www-form-urlencoded");
        let session = cookie(&sign_in.body(fields).send().await.unwrap());
        let page =
            self.anonymous(Method::GET, path).header("cookie", session).send().await.unwrap();
        assert_eq!(page.status(), 200, "{path}");
        page.text().await.unwrap()
    }
}

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let answer = request.send().await.unwrap();
    (answer.status().as_u16(), serde_json::from_slice(&answer.bytes().await.unwrap()).unwrap())
}

fn success((status, answer): (u16, Value)) -> Value {
    assert!((200..300).contains(&status), "{answer}");
    answer
}
