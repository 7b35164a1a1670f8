//! Serves AKS's read calls, and pages its lists.

use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::{
    API_VERSION, NAME, documents, errors, kubeconfig, operations, profiles,
    route::{Read, Target},
    rules,
    setup::Permission,
    subscription::Subscription,
    switches::PAGING,
    view::{Resource, View},
};
use crate::sim::vendor::{Call, Reply};

const PAGE_SIZE: usize = 2;

pub fn serve(
    subscription: Subscription,
    call: &Call,
    target: Target,
    read: Read,
) -> Result<Reply, Reply> {
    let view = || subscription.cluster(target);
    Ok(Reply::ok(match read {
        Read::Clusters => page(
            subscription,
            call,
            subscription.clusters_in(target.group).map(View::control_plane),
        )?,
        Read::Pools => page(subscription, call, view()?.pools())?,
        Read::Cluster | Read::Pool => documents::of(view()?.resource(target.pool)?),
        Read::UpgradeProfile => profiles::upgrade_profile(view()?.resource(target.pool)?),
        Read::PoolVersions => profiles::pool_versions(view()?),
        Read::Versions { location } => profiles::regional_versions(subscription, location),
        Read::UserCredential => {
            rules::check_permission(view()?, Permission::UserCredential)?;
            kubeconfig::user_credential(view()?)
        }
        Read::Operation { id, as_result, .. } => {
            return operations::poll(subscription, call, id, as_result);
        }
    }))
}

/// One page of a list. The skip token names the page's first resource rather than an offset, so
/// that adding or deleting a resource does not shift the others between pages.
fn page<'a>(
    subscription: Subscription,
    call: &Call,
    resources: impl Iterator<Item = Resource<'a>>,
) -> Result<Value, Reply> {
    let token = call.query("$skipToken").map(|token| BASE64_URL_SAFE_NO_PAD.decode(token));
    let first = token.transpose().map_err(|_| errors::usual(StatusCode::BAD_REQUEST))?;
    let size = match subscription.fleet.account_switch(NAME, &PAGING) {
        "one_page" => usize::MAX,
        "empty_first_page" if first.is_none() => 0,
        _ => PAGE_SIZE,
    };
    let first = first.unwrap_or_default();
    let mut rest: Vec<_> = resources.filter(|each| each.path().into_bytes() >= first).collect();
    rest.sort_by_cached_key(|each| each.path());
    let next_link = rest.get(size).map(|next| {
        let origin = subscription.link_origin(rest.iter().any(|r| r.view.options.foreign_links));
        let token = BASE64_URL_SAFE_NO_PAD.encode(next.path());
        format!("{origin}{}?api-version={API_VERSION}&%24skipToken={token}", call.uri.path())
    });
    let value: Value = rest.into_iter().take(size).map(documents::of).collect();
    Ok(json!({ "value": value, "nextLink": next_link }))
}
