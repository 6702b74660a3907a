<?php
// An endpoint that lets each user add three tasks a minute.

declare(strict_types=1);

require __DIR__ . '/slowmode.php';

$userId = 42; // a real app takes it from its session

$receipt = Slowmode::limit('tasks', $userId);

header('Content-Type: application/json');
if (empty($_POST['title'])) {
    Slowmode::refund($receipt); // what was not stored does not count
    http_response_code(400);
    exit(json_encode(['success' => false, 'error' => 'A task needs a title.']));
}
echo json_encode(['success' => true]);
