"""What the back ends for HTTP services share: keys, media, retries and concurrency."""
