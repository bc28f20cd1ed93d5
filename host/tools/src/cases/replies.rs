//! A case's endpoints: they answer from its `replies`, and remember what was asked.

use tholepin_model::inputs::{Request, Response};

use super::format::Reply;

#[derive(Default)]
pub(super) struct Endpoints {
    /// Each with whether it has been given.
    replies: Vec<(Reply, bool)>,
    pub requests: Vec<Request>,
    /// What to tell the author about a request that no reply matched.
    pub unanswered: Option<String>,
}

impl Endpoints {
    pub fn new(replies: &[Reply]) -> Result<Endpoints, String> {
        for (index, reply) in replies.iter().enumerate() {
            let answers = [reply.json.is_some(), reply.body.is_some(), reply.error.is_some()];
            if answers.into_iter().filter(|given| *given).count() > 1 {
                return Err(format!("replies[{index}]: give one of `json`, `body` and `error`"));
            }
            if reply.path.is_empty() == reply.url.is_none() {
                return Err(format!("replies[{index}]: give one of `path` and `url`"));
            }
            if reply.path.contains('?') {
                return Err(format!("replies[{index}]: move what follows `?` from `path` to `query`"));
            }
        }
        Ok(Endpoints {
            replies: replies.iter().map(|reply| (reply.clone(), false)).collect(),
            ..Endpoints::default()
        })
    }

    /// The first unused reply that matches, or else the last that does.
    pub fn answer(&mut self, request: Request) -> Option<Result<Response, String>> {
        let mut matching: Vec<_> =
            self.replies.iter_mut().filter(|(reply, _)| matches(reply, &request)).collect();
        let chosen = matching.iter().position(|(_, used)| !used).or(matching.len().checked_sub(1));
        let answer = chosen.map(|index| {
            matching[index].1 = true;
            response(&matching[index].0)
        });
        if answer.is_none() {
            let Request { endpoint, method, path, query, .. } = &request;
            let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}: {value:?}")).collect();
            let query =
                if query.is_empty() { String::new() } else { format!(", query: {{{}}}", query.join(", ")) };
            let path = request.url().map_or_else(|| format!("path: {path}"), |url| format!("url: {url:?}"));
            self.unanswered = Some(format!(
                "no reply matches a request: add {{endpoint: {endpoint}, method: {method}, {path}{query}}} \
                 to `replies`"
            ));
        }
        self.requests.push(request);
        answer
    }
}

fn matches(reply: &Reply, request: &Request) -> bool {
    reply.endpoint == request.endpoint
        && reply.method.as_deref().unwrap_or("GET").eq_ignore_ascii_case(&request.method)
        && *reply.url.as_ref().unwrap_or(&reply.path) == request.path
        && reply.query.iter().all(|wanted| request.query.iter().any(|(name, value)| (name, value) == wanted))
}

fn response(reply: &Reply) -> Result<Response, String> {
    if let Some(error) = &reply.error {
        return Err(error.clone());
    }
    let mut headers: Vec<_> =
        reply.headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone())).collect();
    if reply.json.is_some() && !headers.iter().any(|(name, _)| name == "content-type") {
        headers.push(("content-type".into(), "application/json".into()));
    }
    let body =
        reply.json.as_ref().map(ToString::to_string).or_else(|| reply.body.clone()).unwrap_or_default();
    Ok(Response { status: reply.status.unwrap_or(200), headers, body: body.into_bytes() })
}
