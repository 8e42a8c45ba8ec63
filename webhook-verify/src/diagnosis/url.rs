//! What a proxy does to a signed URL.

use webhook_core::{Request, Text, Verifier};

use super::{Case, Hint, Mistake};
use crate::url::Url;

pub(super) fn diagnose(case: &Case<'_>, verifier: &Verifier) -> Option<Hint> {
    let request = &case.request;
    let given = Url::parse(request.public_url().filter(|_| case.provider.signs_url())?);
    let fits =
        |url: &str, request: Request<'_>| case.matches(verifier, &request.with_public_url(url));

    let forwarded =
        ["x-forwarded-host", "x-original-host", "host"].map(|name| first_value(request, name));
    let forwarded = Vec::from_iter(
        forwarded.into_iter().chain([forwarded_host(request)]).flatten().map(Url::parse),
    );
    let other_www =
        given.host.strip_prefix("www.").map_or(format!("www.{}", given.host), str::to_owned);
    let other_slash =
        given.path.strip_suffix('/').map_or(format!("{}/", given.path), str::to_owned);

    let hosts =
        distinct([given.host, &other_www].into_iter().chain(forwarded.iter().map(|url| url.host)));
    let ports = [given.port, None, first_value(request, "x-forwarded-port")].into_iter();
    let ports = ports.chain(forwarded.iter().map(|url| url.port));
    let ports = distinct(ports.chain(["443", "80", "8443", "8080"].map(Some)));
    for path in [given.path, &other_slash] {
        for &host in &hosts {
            for &port in &ports {
                for scheme in distinct([given.scheme, "https", "http"]) {
                    let signed = Url { scheme, host, port, path };
                    if fits(&signed.to_string(), *request) {
                        return Some(hint(given, signed));
                    }
                }
            }
        }
    }
    fits(&given.to_string(), request.with_target(request.path()))
        .then(|| Hint::new(Mistake::Url, "the URL was signed without its query"))
}

fn hint(given: Url<'_>, signed: Url<'_>) -> Hint {
    let differences = [
        ("scheme", given.scheme != signed.scheme),
        ("host", given.host != signed.host),
        ("port", given.port != signed.port),
        ("trailing slash", given.path != signed.path),
    ];
    let parts = differences.iter().filter(|(_, differs)| *differs).map(|(part, _)| *part);
    let (parts, signed) = (Vec::from_iter(parts).join(" and "), Text::from(signed.to_string()));
    let text = match parts.is_empty() {
        true => format!("the URL was signed without its user and password, as {signed}"),
        false => format!(
            "the URL was signed with another {parts}, as {signed}; make that the public URL"
        ),
    };
    Hint::new(Mistake::Url, text)
}

fn first_value<'a>(request: &Request<'a>, name: &str) -> Option<&'a str> {
    std::str::from_utf8(request.header(name)?).ok()?.split(',').next().map(str::trim)
}

fn forwarded_host<'a>(request: &Request<'a>) -> Option<&'a str> {
    let mut pairs = first_value(request, "forwarded")?.split(';');
    pairs.find_map(|pair| pair.trim().strip_prefix("host=")).map(|host| host.trim_matches('"'))
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        kept.extend((!kept.contains(&item)).then_some(item));
        kept
    })
}
