//! Windows, freezes, protections, version blocks and policies, which all have the same four routes.

use axum::{Json, extract::State, http::StatusCode};
use utoipa_axum::routes;

use super::{
    Answer, AppState, Routes, Tagged,
    body::Body,
    extract::{IfMatch, Named, Query},
    paging::{ByName, list, paging},
    tagged,
};
use crate::{
    contract::{
        Freeze, List, Policy, Protection, PutFreeze, PutPolicy, PutProtection, PutVersionBlock,
        PutWindow, VersionBlock, Window,
    },
    domain::{self, Caller, Name, may},
};

macro_rules! resources {
    ($(
        $(#[doc = $about:tt])+
        $rule:ident from $body:ident by $store:ident, in $tag:tt at $all:tt and $one:tt:
        $put:ident, $list:ident $listing:tt, $get:ident $reading:tt, $delete:ident $deleting:tt;
    )+) => {
        pub fn routes() -> Routes {
            Routes::new()$(.routes(routes!($list)).routes(routes!($put, $get, $delete)))+
        }

        $(
            $(#[doc = $about])+
            #[utoipa::path(put, path = $one, tag = $tag, request_body = $body,
                params(("name" = String, Path), ("If-Match" = Option<String>, Header)),
                responses((status = 200, description = "Created or replaced.", body = $rule)))]
            async fn $put(
                State(app): AppState,
                caller: Caller<may::Administer>,
                Named(name): Named<Name>,
                IfMatch(revision): IfMatch,
                Body(body): Body<$body>,
            ) -> Answer<Tagged<$rule>> {
                let rule = app.$store(&caller, &name, body.into_rule(&name)?, revision).await?;
                Ok(tagged(rule.0.revision, rule.into()))
            }

            #[doc = $listing]
            #[utoipa::path(get, path = $all, tag = $tag, params(ByName),
                responses((status = 200, description = "By name.", body = List<$rule>)))]
            async fn $list(
                State(app): AppState,
                caller: Caller<may::Read>,
                Query(ByName { limit, cursor }): Query<ByName>,
            ) -> Answer<Json<List<$rule>>> {
                Ok(list(app.list_rules::<domain::$rule>(&caller, paging(limit, cursor)).await?))
            }

            #[doc = $reading]
            #[utoipa::path(get, path = $one, tag = $tag, params(("name" = String, Path)),
                responses((status = 200, description = "As it is now.", body = $rule)))]
            async fn $get(
                State(app): AppState,
                caller: Caller<may::Read>,
                Named(name): Named<Name>,
            ) -> Answer<Tagged<$rule>> {
                let rule = app.rule::<domain::$rule>(&caller, &name).await?;
                Ok(tagged(rule.0.revision, rule.into()))
            }

            #[doc = $deleting]
            #[utoipa::path(delete, path = $one, tag = $tag,
                params(("name" = String, Path), ("If-Match" = Option<String>, Header)),
                responses((status = 204, description = "Deleted.")))]
            async fn $delete(
                State(app): AppState,
                caller: Caller<may::Administer>,
                Named(name): Named<Name>,
                IfMatch(revision): IfMatch,
            ) -> Answer<StatusCode> {
                app.delete_rule::<domain::$rule>(&caller, &name, revision).await?;
                Ok(StatusCode::NO_CONTENT)
            }
        )+
    };
}

resources! {
    /// Put a maintenance window
    ///
    /// A cluster that no window matches is always open, and several add up. A step that has begun
    /// runs on past the window's end.
    Window from PutWindow by put_guard, in "Calendars" at "/v1/windows" and "/v1/windows/{name}":
    put_window, list_windows "List windows", get_window "Read a window", delete_window "Delete a window";

    /// Put a freeze
    ///
    /// It wins over any window. Once this is answered, no new step starts on a matching cluster.
    Freeze from PutFreeze by put_guard, in "Calendars" at "/v1/freezes" and "/v1/freezes/{name}":
    put_freeze, list_freezes "List freezes", get_freeze "Read a freeze", delete_freeze "Lift a freeze";

    /// Put a protection
    ///
    /// An upgrade of a matching cluster, however it was started, waits for its own approval or its stage's.
    Protection from PutProtection by put_guard, in "Calendars" at "/v1/protections" and "/v1/protections/{name}":
    put_protection, list_protections "List protections", get_protection "Read a protection",
    delete_protection "Delete a protection";

    /// Put a version block
    ///
    /// A plan with a step to this version has the blocker `version_blocked`. So has one whose vendor
    /// picks the patch itself, and might pick this one.
    VersionBlock from PutVersionBlock by put_guard, in "Calendars" at "/v1/version-blocks" and "/v1/version-blocks/{name}":
    put_version_block, list_version_blocks "List version blocks", get_version_block "Read a version block",
    delete_version_block "Delete a version block";

    /// Put a policy
    ///
    /// At each tick it starts a rollout in the name of its last editor, unless its last one is still live.
    Policy from PutPolicy by put_policy, in "Policies" at "/v1/policies" and "/v1/policies/{name}":
    put_policy, list_policies "List policies", get_policy "Read a policy",
    delete_policy "Delete a policy, and leave its rollouts as they are";
}
