// Who is signed in, and what they may do. The service decides; this only keeps the console from
// offering what would be refused.

/** @import { Actor, Identity, Permissions } from "contract" */
import { useContext } from "../preact/hooks.js";
import { createContext } from "../preact/preact.js";
import { get } from "./api.js";
import { SLOW_MS, usePoll } from "./poll.js";
import { learnVendors } from "./words.js";

/** @typedef {{identity: Identity, may: Permissions}} User */
/** @typedef {Partial<Permissions>} May */

export const SignedIn = createContext(/** @type {User} */ (/** @type {unknown} */ (null)));

export const useUser = () => useContext(SignedIn);

let knowsVendors = false;

/** @returns {Promise<User>} */
export async function loadUser() {
  /** @type {[Identity, Permissions]} */
  const [identity, may] = await Promise.all([get("/whoami"), get("/whoami/permissions")]);
  if (may.read && !knowsVendors) {
    learnVendors((await get("/vendors")).items);
    knowsVendors = true;
  }
  return { identity, may };
}

/** What the user may do with one cluster or rollout. @param {{cluster: string} | {rollout: string}} subject @returns {May} */
export function useMay(subject) {
  const { identity, may } = useUser();
  const isNarrowed = Boolean(identity.selector || identity.other_grants);
  /** @returns {Promise<May>} */
  const load = async () => (isNarrowed ? get("/whoami/permissions", subject) : may);
  const { data = {} } = usePoll([subject, isNarrowed], load, () => SLOW_MS);
  return isNarrowed ? data : may;
}

/** @param {{roles: string[], other_roles?: string[]}} grant */
export const rolesOf = ({ roles, other_roles = [] }) => [...roles, ...other_roles];

/** @param {User} user @param {Actor} actor */
export const isSelf = ({ identity }, actor) =>
  identity.actor.kind === actor.kind && identity.actor.name === actor.name;
