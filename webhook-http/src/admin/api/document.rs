//! What the OpenAPI document says of all routes alike.

use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, ObjectBuilder, OpenApi, Ref, RefOr, Required, Response, Type};

use super::idempotency;
use super::problem::{self, Problem};
use super::values::Time;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "webhook-kit admin API",
        description = "Endpoints, published events, their deliveries, and received events.",
    ),
    // Relative to the document, so that it holds wherever the API is mounted.
    servers((url = ".")),
    components(schemas(Problem, Time)),
    security(("bearer" = [])),
)]
pub(super) struct Base;

/// Adds what the gate and the extractors do for every route, by what the route takes.
pub(super) fn complete(mut document: OpenApi) -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    for (path, item) in &mut document.paths.paths {
        item.post.iter_mut().for_each(add_idempotency_key);
        let operations =
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            add_problems(operation, path.contains('{'));
            add_path_parameter(operation, path);
        }
    }
    document
}

fn add_problems(operation: &mut Operation, has_id: bool) {
    let has_body = operation.request_body.is_some();
    let has_query = operation.parameters.as_ref().is_some_and(|all| !all.is_empty());
    let problems = [
        ("400", has_query || has_body, "The query, a header or the JSON is malformed."),
        ("401", true, "The credentials are missing or wrong."),
        ("403", true, "A customer, the key's scope or a page of another origin cannot do this."),
        ("404", has_id, "Nothing that the caller may see has this id."),
        ("408", has_body, "The body did not arrive in time."),
        ("413", has_body, "The body is too large."),
        ("415", has_body, "The body's media type or encoding is not supported."),
        ("422", has_body, "A field or name is unknown, missing or not allowed."),
        ("503", true, "The store or the authoriser is unavailable."),
    ];
    let responses = &mut operation.responses.responses;
    for (status, _, description) in problems.into_iter().filter(|(_, applies, _)| *applies) {
        responses.entry(status.to_owned()).or_insert_with(|| Response::new(description).into());
    }
    for (_, response) in responses.iter_mut().filter(|(status, _)| !status.starts_with('2')) {
        if let RefOr::T(response) = response {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content.insert(problem::MEDIA_TYPE.to_owned(), content.into());
        }
    }
}

fn add_idempotency_key(operation: &mut Operation) {
    let schema = ObjectBuilder::new().schema_type(Type::String).min_length(Some(1));
    let parameter = ParameterBuilder::new()
        .name(idempotency::HEADER)
        .parameter_in(ParameterIn::Header)
        .description(Some(
            "A repeat with the same key acts once, and gets the first answer, for 24 h.",
        ))
        .schema(Some(schema.max_length(Some(idempotency::LONGEST_KEY))));
    operation.parameters.get_or_insert_default().push(parameter.build().into());
    for (status, description) in [
        ("409", "The first request with this Idempotency-Key is still running."),
        (
            "422",
            "A field is unknown, missing or not allowed, or the Idempotency-Key is another request's.",
        ),
    ] {
        let responses = &mut operation.responses.responses;
        responses.entry(status.to_owned()).or_insert_with(|| Response::new(description).into());
    }
}

fn add_path_parameter(operation: &mut Operation, path: &str) {
    let (name, pattern) = match path.split('/').skip(1).take(2).collect::<Vec<_>>()[..] {
        ["webhooks", "{id}"] => ("id", "^[A-Za-z0-9_-]{1,64}$"),
        ["events", "{id}"] => ("id", "^[A-Za-z0-9_-]{1,128}$"),
        ["inbox", "{id}"] => ("id", "^[0-9a-fA-F]{64}$"),
        ["sources", "{name}"] => ("name", r"^[A-Za-z0-9_-]{1,64}(\.[A-Za-z0-9_-]{1,64})?$"),
        ["event-types", "{name}"] => ("name", r"^[^\s*\x00-\x1f\x7f-\x9f]{1,255}$"),
        ["tenants", "{tenant}"] => ("tenant", r"^[^\x00-\x1f\x7f-\x9f]{1,255}$"),
        _ => return,
    };
    let schema = ObjectBuilder::new().schema_type(Type::String).pattern(Some(pattern));
    let parameter = ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Path)
        .required(Required::True)
        .schema(Some(schema));
    operation.parameters.get_or_insert_default().insert(0, parameter.build().into());
}
