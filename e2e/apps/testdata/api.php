<?php
// A stand-in for the message board and the to-do app. Like them, it takes its
// action from wherever PHP finds one. Each stored row is a line in rows.txt.

$input = (json_decode(file_get_contents('php://input'), true) ?? []) + $_REQUEST;
$action = $input['action'] ?? '';
session_start();

function answer(int $status, array $body = []): never
{
    http_response_code($status);
    header('Content-Type: application/json');
    exit(json_encode($body));
}

function user(): string
{
    return $_SESSION['user'] ?? answer(401);
}

function store(string $field): never
{
    global $input, $action;
    if (($input[$field] ?? '') === '' || ($input['thread_id'] ?? '') === 'closed') {
        answer(400);
    }
    file_put_contents(__DIR__ . '/rows.txt', "$action\n", FILE_APPEND | LOCK_EX);
    answer(201);
}

switch ($action) {
    case 'create_post':
    case 'create_thread':
        store('content');
    case 'register':
        store('username');
    case 'login':
        session_regenerate_id(true);
        $_SESSION['user'] = $input['username'];
        answer(200);
    case 'me':
        answer(200, ['user' => ['id' => crc32(user())]]);
    case 'add_category':
    case 'add_task':
        user();
        store('name');
    case 'delete_category':
        user();
        answer(200);
    default:
        answer(404);
}
