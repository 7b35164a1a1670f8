// @ts-check
// Makes one call with Vultr's Node client: a Request on stdin, an Outcome on stdout.
'use strict'

const { readFileSync } = require('node:fs')
const vultr = require('@vultr/vultr-node')

/**
 * @typedef {object} Request
 * @property {string} origin The simulator's.
 * @property {string} apiKey
 * @property {string} method One of the client's `kubernetes` functions.
 * @property {Record<string, string>} parameters
 */

/** @typedef {{ value: unknown } | { error: string }} Outcome */

/**
 * @param {Request} request
 * @returns {Promise<Outcome>}
 */
async function call({ origin, apiKey, method, parameters }) {
  if (new URL(origin).hostname !== '127.0.0.1') {
    throw new Error(`${origin} is not a simulator on loopback`)
  }
  /** @type {Record<string, (parameters: object) => Promise<unknown>>} */
  const kubernetes = vultr.initialize({ apiKey, baseUrl: `${origin}/v2` }).kubernetes
  const result = await kubernetes[method](parameters)
  // The client returns its errors rather than throwing them.
  return result instanceof Error ? { error: result.message } : { value: result ?? null }
}

call(JSON.parse(readFileSync(0, 'utf8'))).then((outcome) => console.log(JSON.stringify(outcome)))
