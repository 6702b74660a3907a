<?php
/**
 * A client for slowmode's check API, for PHP 8. It needs no extension.
 *
 *     Slowmode::limit('tasks', $userId);   // answers 429 and exits if the user must wait
 *
 * Each setting is a constant, or else an environment variable:
 *
 *     SLOWMODE_API_TOKEN   as given to slowmode
 *     SLOWMODE_URL         its admin listener: http://127.0.0.1:8081 by default, or unix:/path
 *     SLOWMODE_TIMEOUT     seconds to wait for it: 1 by default
 *     SLOWMODE_WHEN_DOWN   "allow" (the default), or "refuse" to answer 503
 *
 * If slowmode does not answer in time, SLOWMODE_WHEN_DOWN decides, and a line goes
 * to PHP's error log. A wrong token, rule or key throws a RuntimeException, so that
 * a mistake never turns the limit off.
 */

declare(strict_types=1);

final class Slowmode
{
    private const MAX_BODY = 1 << 20;
    private const MAX_VALUE = 100_000;

    /**
     * Takes a hit, or sends the refusal as JSON and exits.
     *
     * @param string|int|list<string|int> $key one value for each part of the rule's "by"
     * @return string the receipt, for refund()
     */
    public static function limit(string $rule, string|int|array $key = []): string
    {
        $answer = self::check([$rule => $key]);
        if ($answer['success']) {
            return $answer['receipt'];
        }
        $wait = $answer['remaining_seconds'] ?? null;
        http_response_code($wait === null ? 503 : 429);
        header('Retry-After: ' . ($wait ?? 1));
        header('Cache-Control: no-store');
        header('Content-Type: application/json');
        echo json_encode($answer, JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES);
        exit;
    }

    /**
     * Takes a hit under every rule or under none, and leaves the answer to the caller.
     *
     * @param array<string, string|int|list<string|int>> $keys by rule
     * @return array "success"; if true also "receipt", else "code", "message" and,
     *               unless the code is UNAVAILABLE, "rule" and "remaining_seconds"
     */
    public static function check(array $keys): array
    {
        $checks = [];
        foreach ($keys as $rule => $key) {
            $values = is_array($key) ? array_values($key) : [$key];
            $checks[] = ['rule' => (string) $rule, 'key' => array_map([self::class, 'sendable'], $values)];
        }
        $whenDown = strtolower(self::setting('WHEN_DOWN', 'allow'));
        if (!in_array($whenDown, ['allow', 'refuse'], true)) {
            throw new RuntimeException('SLOWMODE_WHEN_DOWN must be "allow" or "refuse"');
        }
        $answer = self::post('/v1/check', ['checks' => $checks]);
        if ($answer === null && $whenDown === 'allow') {
            return ['success' => true, 'receipt' => ''];
        }
        if ($answer === null || ($answer['code'] ?? '') === 'UNAVAILABLE') {
            $message = 'This is not possible right now. Try again in a moment.';
            return ['success' => false, 'code' => 'UNAVAILABLE', 'message' => $message, 'error' => $message];
        }
        return $answer;
    }

    /** Gives back the hits of a receipt, as when the app rejects the input. Tells whether it did. */
    public static function refund(string $receipt): bool
    {
        return $receipt !== '' && (self::post('/v1/refund', ['receipt' => $receipt])['refunded'] ?? false);
    }

    /** Replaces a value that JSON cannot carry (Shift_JIS), or that is very long, by its hash. */
    private static function sendable(mixed $value): mixed
    {
        $unfit = is_string($value) && (strlen($value) > self::MAX_VALUE || !preg_match('//u', $value));
        return $unfit ? hash('sha256', $value) : $value;
    }

    /** Returns slowmode's answer, or null if it is down. */
    private static function post(string $path, array $request): ?array
    {
        $body = json_encode($request, JSON_THROW_ON_ERROR | JSON_UNESCAPED_UNICODE);
        if (strlen($body) > self::MAX_BODY) {
            throw new RuntimeException('slowmode: the keys are larger than 1 MiB');
        }
        [$address, $host, $prefix] = self::target();
        $languages = preg_replace('/[^ -~]/', '', substr($_SERVER['HTTP_ACCEPT_LANGUAGE'] ?? '', 0, 200));
        // HTTP/1.0 gets an answer that is not chunked, and ends with the connection.
        $response = self::exchange($address, implode("\r\n", [
            "POST $prefix$path HTTP/1.0",
            "Host: $host",
            'Authorization: Bearer ' . self::setting('API_TOKEN', ''),
            "Accept-Language: $languages",
            'Content-Type: application/json',
            'Content-Length: ' . strlen($body),
            '',
            $body,
        ]));

        [$head, $json] = explode("\r\n\r\n", $response, 2) + ['', ''];
        $status = (int) substr($head, strlen('HTTP/1.0 '), 3);
        $answer = json_decode($json, true);
        $genuine = is_bool($answer['success'] ?? null);
        if ($response === '' || ($status >= 500 && !$genuine)) {
            error_log("slowmode: no answer from $address");
            return null;
        }
        if (!$genuine) {
            throw new RuntimeException("slowmode: $address is not its admin listener; check SLOWMODE_URL");
        }
        if (stripos($head, "\r\nWWW-Authenticate:") !== false) {
            throw new RuntimeException('slowmode: SLOWMODE_API_TOKEN is missing or wrong');
        }
        if (!in_array($status, [200, 429, 503], true)) {
            throw new RuntimeException('slowmode: ' . ($answer['message'] ?? "status $status"));
        }
        return $answer;
    }

    /** Returns the socket's address, the Host header, and the path that the API is mounted under. */
    private static function target(): array
    {
        $url = self::setting('URL', 'http://127.0.0.1:8081');
        if (str_starts_with($url, 'unix:')) {
            return ['unix:///' . ltrim(substr($url, strlen('unix:')), '/'), 'localhost', ''];
        }
        $parts = parse_url($url);
        [$transport, $port] = match (isset($parts['host']) ? strtolower($parts['scheme'] ?? 'http') : '') {
            'http' => ['tcp', $parts['port'] ?? 80],
            'https' => ['tls', $parts['port'] ?? 443],
            default => throw new RuntimeException('SLOWMODE_URL must be like http://127.0.0.1:8081 or unix:/path'),
        };
        return ["$transport://{$parts['host']}:$port", "{$parts['host']}:$port", rtrim($parts['path'] ?? '', '/')];
    }

    /** Returns the whole response, or '' if it did not come in time. */
    private static function exchange(string $address, string $request): string
    {
        $timeout = (float) self::setting('TIMEOUT', '1');
        if ($timeout <= 0) {
            throw new RuntimeException('SLOWMODE_TIMEOUT must be a number of seconds, such as 0.5');
        }
        $deadline = microtime(true) + $timeout;
        set_error_handler(fn () => true); // an app's handler may turn a socket's warning into an exception
        try {
            $socket = stream_socket_client($address, timeout: $timeout);
            $response = '';
            while ($socket && ($left = $deadline - microtime(true)) > 0) {
                stream_set_timeout($socket, (int) $left, (int) (fmod($left, 1) * 1e6));
                if ($request !== '') {
                    if (!$written = fwrite($socket, $request)) {
                        break;
                    }
                    $request = substr($request, $written);
                } elseif (feof($socket)) {
                    return $response;
                } else {
                    $response .= fread($socket, 8192);
                }
            }
            return '';
        } finally {
            restore_error_handler();
        }
    }

    private static function setting(string $name, string $default): string
    {
        $name = "SLOWMODE_$name";
        $value = trim((string) (defined($name) ? constant($name) : getenv($name)));
        return $value === '' ? $default : $value;
    }
}
