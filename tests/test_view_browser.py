"""The page of `warptape view` and `report --html`, in Chromium. All tests share one browser, so they are one test each
only in name: a worker that gets any of them starts its own, which is why they are few."""
