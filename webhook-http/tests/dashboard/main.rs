//! The dashboard and the customer portal, through HTTP and in a real browser.

#[cfg(unix)]
mod browser;
mod endpoints;
mod forms;
mod inbox;
mod links;
mod mounting;
mod overview;
mod portal;
mod recovery;
mod scene;
mod sign_in;
mod snippets;
mod sources;
mod tenants;
mod text;
mod visitor;
