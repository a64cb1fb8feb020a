import { call, follow } from "./api.js";
import { useEffect, useRef, useState } from "./vendor/preact-htm.js";

/** Load whenever `inputs` change, and again every `seconds`. A late answer never wins. */
export function useLoad(load, inputs, seconds) {
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let current = true, timer;
    const settle = (next) => {
      if (current) setState(next);
      if (current && seconds) timer = setTimeout(() => setRound((n) => n + 1), 1000 * seconds);
    };
    load().then((value) => settle({ value }), (error) => settle({ error }));
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [...inputs, round]);
  return { ...state, reload: () => setRound((n) => n + 1) };
}

/** Run things that a user asks for, and keep the latest failure. */
export function useAction() {
  const [error, setError] = useState();
  const act = (work) => async (event) => {
    event?.preventDefault?.();
    setError();
    try {
      await work(event);
    } catch (failure) {
      setError(failure);
    }
  };
  return [act, error];
}

/** One job at a time: `start` takes a promise of the job, and resolves to its result. */
export function useJob(onStep = () => {}) {
  const [state, setState] = useState({});
  const latest = useRef(0);
  useEffect(() => () => latest.current++, []);
  async function start(submitted) {
    const run = ++latest.current;
    const wanted = () => run === latest.current;
    const update = (next) => wanted() && setState((before) => ({ ...before, ...next }));
    setState({ busy: true });
    try {
      const step = (job) => wanted() && (update({ job }), onStep(job));
      const result = await follow((await submitted).id, step, wanted);
      update({ result, busy: false });
      return result;
    } catch (error) {
      update({ error, busy: false });
    }
  }
  const reset = () => (latest.current++, setState({}));
  return { ...state, start, reset, cancel: () => call("POST", `jobs/${state.job.id}/cancel`) };
}
