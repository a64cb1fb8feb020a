"""The shapes of requests and answers, shared by the API, the jobs and the client."""
