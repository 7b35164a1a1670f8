// Reads the members that one stage's column shows.

/** @import { Member, Rollout, Stage } from "contract" */
/** @import { List } from "./api.js" */
import { get, path } from "./api.js";
import { Pager } from "./pager.js";

const MEMBERS_PER_PAGE = 12;

export class StageMembers {
  pager = new Pager(MEMBERS_PER_PAGE);
  /** The one state to show, or empty for all. */
  state = "";
  /** @type {{key: string, list: List<Member>} | undefined} */
  #last;

  /** @param {string} state */
  toggle(state) {
    this.state = state === this.state ? "" : state;
    this.pager.rewind();
  }

  /**
   * A rollout may have 50 stages, so an idle stage is fetched again only when something changes.
   * @param {Rollout} rollout @param {Stage} stage
   */
  async read(rollout, stage) {
    if (this.state && !stage.counts[this.state]) this.toggle(this.state);
    const query = { stage: stage.name, state: this.state, ...this.pager.query };
    const key = JSON.stringify([query, stage, rollout.plan_hash, rollout.state, rollout.wait?.code]);
    const isMoving = !rollout.done && stage.started_at && !stage.finished_at;
    if (!isMoving && this.#last?.key === key) return this.#last.list;
    /** @type {List<Member>} */
    const list = await get(path`/rollouts/${rollout.id}/members`, query);
    this.#last = { key, list };
    return list;
  }
}
