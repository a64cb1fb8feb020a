import { createContext, useContext, useEffect, useRef, useState } from "./vendor/preact-htm.js";

const RETRY_SECONDS = 1.5;

export const Rights = createContext({ can_write: true });
export const useCanWrite = () => useContext(Rights).can_write;

/** Load whenever `inputs` change, and again every `seconds`. A late answer never wins. Through an
 * outage the last value stays, beside the error, and loading goes on until it works. */
export function useLoad(load, inputs, seconds) {
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  const reload = () => setRound((n) => n + 1);
  useEffect(() => {
    let current = true, timer;
    const settle = (next, wait) => {
      if (current) setState(next);
      if (current && wait) timer = setTimeout(reload, 1000 * wait);
    };
    load().then(
      (value) => settle({ value }, typeof seconds === "function" ? seconds(value) : seconds),
      (error) => settle(({ value }) => ({ error, value: error.mayPass ? value : undefined }), error.mayPass && RETRY_SECONDS),
    );
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [...inputs, round]);
  return { ...state, reload };
}

/** Runs what a user asks for, one thing at a time, and keeps the latest failure. */
export function useAction() {
  const [state, setState] = useState({});
  const isRunning = useRef(false);
  const run = (work) => async (event) => {
    event?.preventDefault?.();
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    const error = await Promise.resolve().then(() => work(event)).then(() => undefined, (failure) => failure);
    isRunning.current = false;
    setState({ error: error?.status === 0 ? new Error("The server did not answer, so that may not have been done. Try again.") : error, isOutage: error?.mayPass });
  };
  const clear = () => setState({});
  useEffect(() => {
    const timer = state.isOutage && setTimeout(clear, 10_000);
    return () => clearTimeout(timer);
  }, [state]);
  return { ...state, run, clear };
}

/** State that outlasts leaving the page, and a reload of the tab. */
export function useKept(name, initial) {
  const stored = () => JSON.parse(sessionStorage.getItem(`heatlink:${name}`)) ?? initial;
  const [value, setValue] = useState(stored);
  const keep = (next) => {
    next = typeof next === "function" ? next(stored()) : next;
    sessionStorage.setItem(`heatlink:${name}`, JSON.stringify(next ?? null));
    setValue(next ?? initial);
  };
  return [value, keep];
}

const files = new Map();

/** A chosen file, which outlasts leaving the page. No browser keeps one across a reload. */
export function useFile(name) {
  const [file, setFile] = useState(files.get(name));
  return [file, (next) => (files.set(name, next), setFile(next))];
}

/** `value`, once it has stayed the same for a moment. */
export function useSettled(value, seconds = 0.3) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 1000 * seconds);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
