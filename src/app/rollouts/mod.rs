//! Rollouts and their plans.

mod accept;
mod advance;
mod edit;
mod launch;
mod member_retry;
mod new_plan;
mod operator_actions;
mod pins;
mod planning;
mod plans;
mod reads;
mod retry;
mod rollback;
mod selection;
mod start;
mod summaries;
mod surveying;
mod waivers;

pub(super) use accept::Accepted;
pub use accept::PlanStart;
pub use advance::{Reconciled, reconcile};
pub(super) use launch::await_members;
pub(super) use member_retry::MemberRetry;
pub(super) use new_plan::NewPlan;
pub use retry::Retry;

pub use accept::{start_plan, start_rollout};
pub use operator_actions::{
    admit_judge, cancel_rollout, decide_stage, judge_stage, pause_rollout, resume_rollout,
    skip_member,
};
pub use planning::{conclude_plan, survey_batch};
pub(super) use plans::stored_plan;
pub use plans::{await_plan, create_plan, delete_plan, plan_rollout};
pub(super) use reads::{all_with_counts, find};
pub use reads::{await_rollout, report_page};
pub use retry::retry_rollout;
pub use rollback::{plan_stage_rollback, roll_back_stage};
pub(super) use selection::choose_members;
pub(super) use waivers::waive_for_retry;
pub use waivers::{waive_checks, waive_member};
